import { createPublicKey, hash } from "node:crypto";
import ssh2, { type ParsedKey } from "ssh2";
import { BerthError } from "../../contract/errors.ts";

const LINE = /^(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))[ \t]+([A-Za-z0-9+/]+=*)(?:[ \t]+(.*))?$/;
const MIN_RSA_BITS = 2048;

export interface PublicKey {
  /** Its type and its Base64. */
  publicKey: string;
  fingerprint: string;
}

/** `blob` is a public key as it is sent on the wire. */
export function fingerprintOf(blob: Buffer): string {
  return `SHA256:${hash("sha256", blob, "base64").replace(/=+$/, "")}`;
}

export function publicHalf(key: ParsedKey): PublicKey {
  const blob = key.getPublicSSH();
  return { publicKey: `${key.type} ${blob.toString("base64")}`, fingerprint: fingerprintOf(blob) };
}

/** No message quotes the text, which may be a private key that was sent by mistake. */
function refusal(problem: string, cause?: unknown): BerthError {
  const hint = "give the one line of a .pub file; `ssh-keygen -t ed25519` makes one";
  return new BerthError("invalid_argument", `publicKey ${problem}`, { hint, field: "publicKey", cause });
}

export function parsePublicKey(text: string): PublicKey & { comment: string } {
  if (text.includes("PRIVATE KEY")) throw refusal("is a private key");
  const [, type, base64, comment = ""] = LINE.exec(text.trim()) ?? [];
  if (!type) throw refusal("must be one Ed25519, ECDSA or RSA key, with no options before it");
  let key: ParsedKey | Error;
  let bits: number | undefined;
  try {
    key = ssh2.utils.parseKey(`${type} ${base64}`);
    if (key instanceof Error) throw key;
    bits = createPublicKey(key.getPublicPEM()).asymmetricKeyDetails?.modulusLength;
  } catch (cause) {
    throw refusal("is damaged or cut short", cause);
  }
  if (bits !== undefined && bits < MIN_RSA_BITS) throw refusal(`has ${bits} bits, and RSA needs ${MIN_RSA_BITS}`);
  return { ...publicHalf(key), comment };
}

export interface Signature {
  data: Buffer;
  signature: Buffer;
  /** For RSA. Without it the hash is SHA-1, which is refused. */
  hash?: string | undefined;
}

export function isSignedBy(publicKey: string, signed: Signature): boolean {
  const key = ssh2.utils.parseKey(publicKey);
  if (key instanceof Error || (key.type === "ssh-rsa") !== (signed.hash !== undefined)) return false;
  // ssh2 returns an Error, which is truthy, for a signature that it cannot read.
  const verdict: unknown = key.verify(signed.data, signed.signature, signed.hash);
  return verdict === true;
}
