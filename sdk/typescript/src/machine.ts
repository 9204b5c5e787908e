import { type MachineAgents, machineAgents } from "./agents.ts";
import { type Browser, machineBrowser } from "./browser.ts";
import { type Exec, type MachineCommands, machineCommands, machineExec } from "./commands.ts";
import { type Desktop, machineDesktop } from "./desktop.ts";
import { type EffectFilter, effectsOf } from "./effects.ts";
import { BerthError } from "./errors.ts";
import { type Files, machineFiles } from "./files.ts";
import { handle } from "./handle.ts";
import { type MachineNetwork, machineNetwork } from "./network.ts";
import { type MachinePorts, machinePorts } from "./ports.ts";
import { type MachineRebuilds, machineRebuilds } from "./rebuild.ts";
import { type MachineSecrets, machineSecrets } from "./secrets.ts";
import { machineServices, type Services } from "./services.ts";
import { type SnapshotFilter, snapshotId, snapshotsOf } from "./snapshots.ts";
import { type MachineTask, machineTask } from "./tasks.ts";
import { type Timeline, timelineOf } from "./timeline.ts";
import type { Effect, KeepSettings } from "./types/effects.ts";
import type { Change } from "./types/files.ts";
import type { RecoveryResult } from "./types/hosts.ts";
import type { MachineChanges, MachineInfo, MachineStats } from "./types/machines.ts";
import type { ForkSettings, NewSnapshot, Snapshot, SnapshotReference } from "./types/snapshots.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import { type Api, listing } from "./wire/api.ts";
import { errorFromProblem, type Problem } from "./wire/problem.ts";
import type { RouteName } from "./wire/routes.ts";

export interface DiffOptions extends CallOptions {
  /** By default the machine's latest snapshot, or its image if it has none. */
  from?: SnapshotReference;
  /** By default the machine as it is now. */
  to?: SnapshotReference;
  /** Only this path and what is under it. */
  path?: string;
  /** Include a unified diff of each text file. */
  patch?: boolean;
  /** Also what every boot writes, and each file of Docker's. */
  all?: boolean;
}

export interface RollbackOptions extends CallOptions {
  /** Snapshot the present first, so that the rollback can be undone. On by default. */
  snapshotFirst?: boolean;
}

export interface RollbackResult {
  machine: Machine;
  /** The disk as it was just before. */
  undo: Snapshot | null;
  /** Writes since the snapshot, which a rollback cannot undo: the newest 100 of `effectCount`. */
  effects: Effect[];
  effectCount: number;
}

export interface KeepResult {
  machine: Machine;
  /** What became of the writes that it held, in order. */
  effects: Effect[];
  /** The names of the forks that lost. */
  siblings: string[];
}

type OverWire<Result> = Omit<Result, "machine"> & { machine: MachineInfo };

/** What can be done to a machine. A command or a file call wakes it first, unless its `autoResume` is off. */
export interface MachineRef extends MachineRebuilds<Machine>, MachinePorts {
  /**
   * Runs a command to its end, however long that takes, and across restarts of the server.
   * A non-zero exit code is a result, not an error.
   *
   * @example
   * const { exitCode, stdout } = await machine.exec("npm test", { cwd: "/root/app", timeout: "10m" });
   */
  readonly exec: Exec;
  readonly commands: MachineCommands;
  readonly task: MachineTask;
  readonly agents: MachineAgents;
  readonly files: Files;
  readonly timeline: Timeline;
  readonly services: Services;
  readonly desktop: Desktop;
  readonly browser: Browser;
  readonly network: MachineNetwork;
  readonly secrets: MachineSecrets;
  /** Fetches its fields again. */
  refresh(options?: CallOptions): Promise<Machine>;
  /** Changes its settings in place. */
  update(changes: MachineChanges & CallOptions): Promise<Machine>;
  /** Freezes it, keeping its memory. */
  sleep(options?: CallOptions): Promise<Machine>;
  /** Shuts it down, keeping its disk (and with `live`, its memory). */
  archive(options?: { live?: boolean } & CallOptions): Promise<Machine>;
  resume(options?: CallOptions): Promise<Machine>;
  restart(options?: CallOptions): Promise<Machine>;
  /** If its host is lost: brings it back on another from its last upload, without what it wrote since. */
  recover(options?: CallOptions): Promise<RecoveryResult<Machine>>;
  /** Deletes it, with its disk and its unnamed snapshots. */
  delete(options?: CallOptions): Promise<void>;
  /** What it is using now. This does not wake it. */
  stats(options?: CallOptions): Promise<MachineStats>;
  /** Saves its disk as it is at this instant. A string is the snapshot's name. */
  snapshot(options?: string | (NewSnapshot & CallOptions)): Promise<Snapshot>;
  /** Oldest first. */
  snapshots(filter?: Omit<SnapshotFilter, "machine">): Listing<Snapshot>;
  /** Makes independent copies. If only some can be made, it throws a `ForkError` that holds those. */
  fork(options?: ForkSettings & CallOptions): Promise<Machine[]>;
  /** Puts its disk back to a snapshot. */
  rollback(to: SnapshotReference, options?: RollbackOptions): Promise<RollbackResult>;
  /** Sends a speculative fork's writes in order, and rejects its siblings'. It throws at the first that fails, and can be called again. */
  keep(options?: KeepSettings & CallOptions): Promise<KeepResult>;
  /** The ledger of its task, oldest first. */
  effects(filter?: Omit<EffectFilter, "machine">): Listing<Effect>;
  /** The paths that differ between two snapshots, or a snapshot and now. */
  diff(options?: DiffOptions): Listing<Change>;
  /** Saves it and its image as one local file, for `machines.import`. The file appears only once it is whole. */
  export(file: string, options?: CallOptions): Promise<void>;
  /** The bytes that `export` would save. */
  exportStream(options?: CallOptions): AsyncGenerator<Uint8Array>;
}

/** A Linux computer. Its fields are as last seen: each call that returns a Machine updates this one and returns it. */
export interface Machine extends Readonly<MachineInfo>, MachineRef {}

/** Some forks were made and some were not. Those that were made are running, and are yours to use or delete. */
export class ForkError extends BerthError {
  override name = "ForkError";
  readonly forks: Machine[];
  readonly failures: { name: string; error: BerthError }[];

  constructor(forks: Machine[], failures: { name: string; error: BerthError }[]) {
    const first = failures[0]?.error;
    super("partial_fork", `only ${forks.length} of ${forks.length + failures.length} forks were made`, {
      hint: first?.hint ?? "fork again for the rest",
      cause: first,
    });
    this.forks = forks;
    this.failures = failures;
  }
}

export interface ForkAnswer {
  forks: { name: string; machine: MachineInfo | null; error: Problem | null }[];
}

export function machineFrom(api: Api, info: MachineInfo): Machine {
  const machine: Machine = handle(
    info,
    machineRef(api, info.id, (latest) => Object.assign(machine, latest)),
  );
  return machine;
}

export function machineRef(
  api: Api,
  machine: string,
  adopt = (info: MachineInfo) => machineFrom(api, info),
): MachineRef {
  const params = { machine };
  const plain =
    (route: RouteName) =>
    async ({ signal }: CallOptions = {}) =>
      adopt(await api.json(route, { params, signal }));

  return {
    exec: machineExec(api, machine),
    commands: machineCommands(api, machine),
    task: machineTask(api, machine),
    agents: machineAgents(api, machine),
    files: machineFiles(api, machine),
    timeline: timelineOf(api, { machine }),
    services: machineServices(api, machine),
    desktop: machineDesktop(api, machine),
    browser: machineBrowser(api, machine),
    ...machinePorts(api, machine),
    ...machineRebuilds(api, machine, adopt),
    network: machineNetwork(api, machine),
    secrets: machineSecrets(api, machine),
    refresh: plain("getMachine"),
    update: async ({ signal, ...json }) => adopt(await api.json("updateMachine", { params, json, signal })),
    sleep: plain("sleepMachine"),
    archive: async ({ signal, ...json } = {}) => adopt(await api.json("archiveMachine", { params, json, signal })),
    resume: plain("resumeMachine"),
    restart: plain("restartMachine"),
    async recover({ signal } = {}) {
      const result = await api.json<RecoveryResult>("recoverMachine", { params, signal });
      return { ...result, machine: adopt(result.machine) };
    },
    delete: ({ signal } = {}) => api.json("deleteMachine", { params, signal }),
    stats: ({ signal } = {}) => api.json("getMachineUsage", { params, signal }),
    snapshot(options = {}) {
      const { signal, ...json } = typeof options === "string" ? { name: options } : options;
      return api.json("createSnapshot", { params, json, signal });
    },
    snapshots: (filter) => snapshotsOf(api).list({ ...filter, machine }),
    async fork({ signal, ...json } = {}) {
      const answer = await api.json<ForkAnswer>("forkMachine", { params, json, signal });
      const forks = answer.forks.flatMap((fork) => (fork.machine ? [machineFrom(api, fork.machine)] : []));
      const failures = answer.forks.flatMap(({ name, error }) =>
        error ? [{ name, error: errorFromProblem(error) }] : [],
      );
      if (failures.length > 0) throw new ForkError(forks, failures);
      return forks;
    },
    async rollback(to, { signal, ...settings } = {}) {
      const call = { params, json: { snapshot: snapshotId(to), ...settings }, signal };
      const answer = await api.json<OverWire<RollbackResult>>("rollbackMachine", call);
      return { ...answer, machine: adopt(answer.machine) };
    },
    async keep({ signal, ...json } = {}) {
      const answer = await api.json<OverWire<KeepResult>>("keepMachine", { params, json, signal });
      return { ...answer, machine: adopt(answer.machine) };
    },
    effects: (filter) => effectsOf(api).list({ ...filter, machine }),
    diff({ from, to, signal, ...rest } = {}) {
      const query = { from: from && snapshotId(from), to: to && snapshotId(to), ...rest };
      return listing(api.lines("diffMachine", { params, query, signal }));
    },
    async export(file, { signal } = {}) {
      const { saveLocal } = await import("./local/disk.ts");
      // It holds the machine's whole disk, so it is its owner's alone.
      await saveLocal(file, { mode: 0o600 }, (write) => api.download("exportMachine", { params, signal }, write));
    },
    exportStream: ({ signal } = {}) => api.bytes("exportMachine", { params, signal }),
  };
}
