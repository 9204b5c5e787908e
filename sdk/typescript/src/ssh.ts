import type { NewSshKey, SshGateway, SshKey } from "./types/ssh.ts";
import type { CallOptions, Connection, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface SshKeys {
  /** Lets a public key log in to the project's machines. One that the project already has is returned as it is. */
  add(options: NewSshKey & CallOptions): Promise<SshKey>;
  list(options?: CallOptions): Listing<SshKey>;
  /** Revokes a key by its id, name or fingerprint, and ends its connections. */
  delete(key: string, options?: CallOptions): Promise<void>;
  /** The port that these keys log in to, and the host key to expect there. */
  gateway(options?: CallOptions): Promise<SshGateway>;
  /** A byte stream to the gateway for one machine, by way of the API. The SSH user name is then the user's alone. */
  connect(machine: string, options?: CallOptions): Promise<Connection>;
}

export function sshKeysOf(api: Api): SshKeys {
  return {
    add: ({ signal, ...json }) => api.json("addSshKey", { json, signal }),
    list: ({ signal } = {}) => api.list("listSshKeys", { signal }),
    delete: (key, { signal } = {}) => api.json("deleteSshKey", { params: { key }, signal }),
    gateway: ({ signal } = {}) => api.json("getSshGateway", { signal }),
    connect: (machine, { signal } = {}) => api.upgrade("connectSsh", { params: { machine }, signal }, "ssh"),
  };
}
