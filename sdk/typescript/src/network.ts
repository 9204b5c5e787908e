import type {
  NetworkChanges,
  NetworkMode,
  NetworkPolicy,
  NetworkReport,
  Rule,
  WriteSettings,
} from "./types/network.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

/** What a machine may reach. A change is in force when it resolves, also for open connections, and wakes nothing. */
export interface MachineNetwork {
  /** Its mode, rules, secrets and recent denials. */
  show(options?: CallOptions): Promise<NetworkReport>;
  /**
   * @example
   * await machine.network.allow(["@npm", "GET api.example.test/v1/*"]);
   * await machine.network.allow("POST mail.example.test/send", { writes: "once", identity: ["to", "subject"] });
   */
  allow(rules: Rule | Rule[], options?: WriteSettings & CallOptions): Promise<NetworkPolicy>;
  /** A deny rule wins over all else. */
  deny(rules: Rule | Rule[], options?: CallOptions): Promise<NetworkPolicy>;
  /** Takes rules out of every list. */
  remove(rules: Rule | Rule[], options?: CallOptions): Promise<NetworkPolicy>;
  setMode(mode: NetworkMode, options?: CallOptions): Promise<NetworkPolicy>;
  /** Several changes in one step: all are made, or none. */
  update(changes: NetworkChanges & CallOptions): Promise<NetworkPolicy>;
}

export function machineNetwork(api: Api, machine: string): MachineNetwork {
  const params = { machine };
  const update: MachineNetwork["update"] = ({ signal, ...json }) => api.json("changeNetwork", { params, json, signal });
  return {
    show: ({ signal } = {}) => api.json("getNetwork", { params, signal }),
    allow(rules, { signal, ...settings } = {}) {
      const allow = [rules].flat();
      const hasSettings = Object.values(settings).some((value) => value !== undefined);
      return update({
        allow,
        writeRules: hasSettings ? allow.map((rule) => ({ rule, ...settings })) : undefined,
        signal,
      });
    },
    deny: (rules, { signal } = {}) => update({ deny: [rules].flat(), signal }),
    remove: (rules, { signal } = {}) => update({ remove: [rules].flat(), signal }),
    setMode: (net, { signal } = {}) => update({ net, signal }),
    update,
  };
}
