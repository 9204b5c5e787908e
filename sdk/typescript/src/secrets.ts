import { machineNetwork } from "./network.ts";
import type { Grant, NetworkPolicy, Secret, SecretSettings } from "./types/network.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import { type Api, listing } from "./wire/api.ts";

/** Credentials that machines may use and can never read. No call returns a value. */
export interface Secrets {
  /**
   * Stores a secret, or rotates it. When this resolves, every machine uses the new value.
   *
   * @example
   * await berth.secrets.set("API_TOKEN", { value: token, hosts: ["api.example.test"] });
   * await berth.machines.create({ secrets: ["API_TOKEN"] });
   */
  set(name: string, options: SecretSettings & CallOptions): Promise<Secret>;
  list(options?: CallOptions): Listing<Secret>;
  /** Deletes it, and takes it from every machine. */
  delete(name: string, options?: CallOptions): Promise<void>;
}

export interface MachineSecrets {
  /** Also allows the secret's hosts. Commands started afterwards find its placeholder in `variable`, by default its name. */
  grant(name: string, options?: { variable?: string } & CallOptions): Promise<NetworkPolicy>;
  /** From the next request on, its placeholder is worth nothing. */
  revoke(name: string, options?: CallOptions): Promise<NetworkPolicy>;
  list(options?: CallOptions): Listing<Grant>;
}

export function secretsOf(api: Api): Secrets {
  return {
    set: (secret, { signal, ...json }) => api.json("setSecret", { params: { secret }, json, signal }),
    list: ({ signal } = {}) => api.list("listSecrets", { signal }),
    delete: (secret, { signal } = {}) => api.json("deleteSecret", { params: { secret }, signal }),
  };
}

export function machineSecrets(api: Api, machine: string): MachineSecrets {
  const network = machineNetwork(api, machine);
  async function* grants(options?: CallOptions): AsyncGenerator<Grant> {
    yield* (await network.show(options)).secrets;
  }
  return {
    grant: (name, { variable, signal } = {}) =>
      network.update({ secrets: [variable === undefined ? name : `${variable}=${name}`], signal }),
    revoke: (name, { signal } = {}) => network.update({ revoke: [name], signal }),
    list: (options) => listing(grants(options)),
  };
}
