import type { Bit, ObjectTable } from "../tables.ts";

export interface SshTables {
  sshKeys: ObjectTable & {
    projectId: string;
    apiKeyId: string | null;
    name: string;
    publicKey: string;
    fingerprint: string;
  };
  /** The private half, in OpenSSH's format. */
  sshHostKeys: { type: string; privateKey: string };
  /** A command that SSH started, until it has ended and is cleaned up after. The row is written before the command's. */
  sshSessions: { commandId: string; projectId: string; transfer: Bit; serverId: string | null };
}
