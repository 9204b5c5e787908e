export interface SshKey {
  id: string;
  name: string;
  /** Its type and its Base64, as in authorized_keys. */
  publicKey: string;
  /** As `ssh-keygen -l` prints it. */
  fingerprint: string;
  /** The `operate` key that added it. Revoking that key revokes this one. */
  apiKeyId: string | null;
  createdAt: string;
}

export interface NewSshKey {
  /** The line in a .pub file: Ed25519, ECDSA, or RSA of at least 2048 bits. */
  publicKey: string;
  /** By default, the key's comment. */
  name?: string;
}

export interface SshGateway {
  port: number;
  /** Its type and its Base64, as in known_hosts. It never changes. */
  hostKey: string;
  fingerprint: string;
}
