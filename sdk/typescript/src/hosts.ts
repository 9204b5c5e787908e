import type { FleetHost } from "./types/hosts.ts";
import type { MachineInfo } from "./types/machines.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

/** The hosts that machines run on. For the operator. */
export interface Hosts {
  list(options?: CallOptions): Listing<FleetHost>;
  get(host: string, options?: CallOptions): Promise<FleetHost>;
  /** Returns at once. The host is empty when its `machines`, `soleSnapshots` and `soleImages` are 0. */
  drain(host: string, options?: CallOptions): Promise<FleetHost>;
  undrain(host: string, options?: CallOptions): Promise<FleetHost>;
  /** For one that is empty, or lost and without machines. */
  forget(host: string, options?: CallOptions): Promise<void>;
  /** Moves a machine to another host. Its processes go along if its tier can save memory; otherwise it restarts. */
  move(machine: string, options?: { to?: string } & CallOptions): Promise<MachineInfo>;
}

export function hostsOf(api: Api): Hosts {
  return {
    list: ({ signal } = {}) => api.list("listHosts", { signal }),
    get: (host, { signal } = {}) => api.json("getHost", { params: { host }, signal }),
    drain: (host, { signal } = {}) => api.json("drainHost", { params: { host }, signal }),
    undrain: (host, { signal } = {}) => api.json("undrainHost", { params: { host }, signal }),
    forget: (host, { signal } = {}) => api.json("forgetHost", { params: { host }, signal }),
    move: (machine, { signal, ...json } = {}) => api.json("moveMachine", { params: { machine }, json, signal }),
  };
}
