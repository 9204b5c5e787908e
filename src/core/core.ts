import type { Logger } from "pino";
import type { Host } from "../host/interface/host.ts";
import { createTurns, type Turns } from "../lib/turns.ts";
import type { Database, Store } from "../store/store.ts";
import type { Row } from "../store/tables.ts";
import { createRunningCommands, type RunningCommands } from "./commands/running.ts";
import { createRunningEvals, type RunningEvals } from "./eval/running.ts";
import type { Fleet } from "./hosts/fleet.ts";
import { type Activity, createActivity } from "./machines/activity.ts";
import { createOperations, type Operations } from "./machines/operations.ts";
import type { ReadyMachines } from "./machines/ready.ts";
import type { ObjectSettings } from "./objects/rows.ts";
import { createOpenPasses, type OpenPasses } from "./ports/open-passes.ts";
import type { PreviewSettings } from "./previews/addresses.ts";
import type { SandboxSettings } from "./sandboxes/rows.ts";
import { alone, type Peers, type SharedTurns } from "./servers/peers.ts";
import { createStewards, type Stewards } from "./servers/stewards.ts";
import { createTimelineState, type TimelineState } from "./timeline/state.ts";
import type { Vault } from "./vault/key.ts";

/** Times are seconds, and sizes bytes. */
export interface CoreSettings extends PreviewSettings {
  /** How many times the host's memory the limits of started machines may add up to. */
  overcommit: number;
  snapshotRetention: number;
  commandRetention: number;
  commandLogSpace: number;
  timelineRetention: number;
  buildGrace: number;
  timelineWatch: ("programs" | "files")[];
  sshListen: { port: number };
  sshPort?: number | undefined;
  e2b: SandboxSettings;
  objects: ObjectSettings;
}

/**
 * What every operation stands on. An operation is a function of this and a `Caller`, in the folder of its noun.
 * The database is the truth. What is held here in memory is this server's own, and is rebuilt at start-up.
 */
export interface Core {
  store: Store;
  db: Database;
  /** In a fleet, a router over its hosts. */
  host: Host;
  fleet?: Fleet;
  /** A fleet keeps none. */
  ready?: ReadyMachines;
  log: Logger;
  settings: CoreSettings;
  vault: Vault;
  peers: Peers;
  stewards: Stewards;
  timeline: TimelineState;
  operations: Operations;
  activity: Activity;
  commands: RunningCommands;
  passes: OpenPasses;
  /** Each is told of a machine that has just booted, and must not hold it up. */
  afterBoot: ((machine: Row<"machines">) => void)[];
  evals: RunningEvals;
  /** For short critical sections. Each key starts with its purpose, as in `name:...`. */
  turns: SharedTurns;
  /** The same, for what no other server shares. */
  ownTurns: Turns;
  /** Disks, snapshots and images that exist on the host and have no row yet, which a sweep must not take for leftovers. */
  unrecorded: Set<string>;
}

export function createCore(parts: {
  store: Store;
  host: Host;
  log: Logger;
  settings: CoreSettings;
  vault: Vault;
  peers?: Peers | undefined;
}): Core {
  const { peers = alone() } = parts;
  return {
    ...parts,
    peers,
    stewards: createStewards(),
    db: parts.store.db,
    operations: createOperations(peers),
    activity: createActivity(),
    commands: createRunningCommands(peers),
    passes: createOpenPasses(),
    evals: createRunningEvals(),
    timeline: createTimelineState(),
    afterBoot: [],
    turns: peers.turns,
    ownTurns: createTurns(),
    unrecorded: new Set(),
  };
}

/** For work that no request waits for. */
export function inBackground(core: Core, what: string, work: Promise<unknown>): void {
  work.catch((err: unknown) => core.log.error({ err }, `cannot ${what}`));
}

/**
 * Marks a disk or a snapshot that is about to gain or lose its row. If a crash leaves it with none, the next start or another server
 * removes it. Nothing else is ever removed unasked, so a database that was lost or replaced costs no data.
 */
export async function holdUnrecorded(core: Core, id: string): Promise<Disposable> {
  core.unrecorded.add(id);
  // A full disk must not stop a deletion. Without its mark, the leftover waits for `berth prune --leftovers`.
  const mark = core.db
    .insertInto("inTransit")
    .values({ id })
    .onConflict((conflict) => conflict.doNothing());
  await mark.execute().catch((err: unknown) => core.log.error({ err }, "cannot mark a subvolume"));
  return {
    [Symbol.dispose]() {
      core.unrecorded.delete(id);
      inBackground(core, "unmark a subvolume", core.db.deleteFrom("inTransit").where("id", "=", id).execute());
    },
  };
}
