import type { Source } from "./files.ts";
import { type Machine, type MachineRef, machineFrom, machineRef } from "./machine.ts";
import type { MachineInfo, MachineState, NewMachine } from "./types/machines.ts";
import type { CallOptions, LabelFilter, Listing } from "./types/values.ts";
import type { Api, Upload } from "./wire/api.ts";
import { labelQuery } from "./wire/target.ts";

export interface MachineFilter extends CallOptions {
  labels?: LabelFilter;
  state?: MachineState;
}

export interface Machines {
  /**
   * Creates a machine, and returns once it takes commands.
   *
   * @example
   * const machine = await berth.machines.create({ name: "dev", memory: "4G", sleepAfter: "10m" });
   */
  create(options?: NewMachine & CallOptions): Promise<Machine>;
  /** Returns the machine of this name unchanged, or creates it. In a race, exactly one caller sees `created`. */
  getOrCreate(options: NewMachine & { name: string } & CallOptions): Promise<{ machine: Machine; created: boolean }>;
  /** By name or id. */
  get(machine: string, options?: CallOptions): Promise<Machine>;
  /** A machine's methods without its fields, which saves the request that `get` makes. */
  ref(machine: string): MachineRef;
  /** Oldest first. */
  list(filter?: MachineFilter): Listing<Machine>;
  /** Makes a machine from an export: a local file's path, or its bytes. It arrives archived. */
  import(file: Source, options?: { name?: string } & CallOptions): Promise<Machine>;
}

export function machinesOf(api: Api): Machines {
  async function create({ signal, ...json }: NewMachine & CallOptions & { ifMissing?: boolean }) {
    const { created, ...info } = await api.json<MachineInfo & { created: boolean }>("createMachine", { json, signal });
    return { machine: machineFrom(api, info), created };
  }

  return {
    create: async (options = {}) => (await create(options)).machine,
    getOrCreate: (options) => create({ ...options, ifMissing: true }),
    get: (machine, options) => machineRef(api, machine).refresh(options),
    ref: (machine) => machineRef(api, machine),
    list: ({ labels, state, signal } = {}) =>
      api.list("listMachines", { query: { label: labelQuery(labels), state }, signal }, (info: MachineInfo) =>
        machineFrom(api, info),
      ),
    async import(file, { name, signal } = {}) {
      const upload = typeof file === "string" ? await localUpload(file) : file;
      const call = { query: { name }, upload, mediaType: "application/zstd", signal };
      return machineFrom(api, await api.json("importMachine", call));
    },
  };
}

async function localUpload(path: string): Promise<Upload> {
  const { sourceAt } = await import("./local/disk.ts");
  return sourceAt(path);
}
