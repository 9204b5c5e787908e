// The rows of the database. Times are milliseconds since the epoch.

import type { Generated, Selectable } from "kysely";
import type { Scope } from "../contract/api/access.ts";
import type { Command, CommandState, TerminalSize } from "../contract/api/commands.ts";
import type { Accelerator, Isolation, MachineSettings, MachineState } from "../contract/api/machines.ts";
import type { SnapshotCause } from "../contract/api/snapshots.ts";
import type { Json } from "./json.ts";
import type { ConsoleTables } from "./tables/console.ts";
import type { DesktopTables } from "./tables/desktop.ts";
import type { EffectTables, MachineEffectColumns, SnapshotEffectColumns } from "./tables/effects.ts";
import type { EnvironmentTables } from "./tables/environments.ts";
import type { HostTables } from "./tables/hosts.ts";
import type { SavedState } from "./tables/live.ts";
import type { NetworkTables } from "./tables/network.ts";
import type { MachineUploadColumns, ObjectTables, SnapshotUploadColumns } from "./tables/objects.ts";
import type { ReaderTables } from "./tables/readers.ts";
import type { PackagesColumn, RebuildTables } from "./tables/rebuild.ts";
import type { SandboxTables } from "./tables/sandboxes.ts";
import type { ServerTables } from "./tables/servers.ts";
import type { ServiceTables } from "./tables/services.ts";
import type { SshTables } from "./tables/ssh.ts";
import type { TaskTables } from "./tables/tasks.ts";
import type { TimelineTables } from "./tables/timeline.ts";
import type { UsageTables } from "./tables/usage.ts";
import type { MountsColumn, VolumeTables } from "./tables/volumes.ts";

export type Bit = 0 | 1;

export interface ObjectTable {
  seq: Generated<number>;
  id: string;
  createdAt: number;
}

interface ApiKeyTable extends ObjectTable {
  projectId: string;
  name: string;
  /** SHA-256. A key is 256 random bits, so a slow hash would add nothing. */
  hash: string;
  prefix: string;
  scope: Scope;
  operator: Bit;
}

/** A POST that carried an Idempotency-Key. */
interface RequestTable {
  id: string;
  fingerprint: string;
  /** Encrypted under the Idempotency-Key, which is not stored. */
  answer: string | null;
  createdAt: number;
}

export type Desire = "running" | "asleep" | "archived" | "deleted";

/** What a disk needs in order to boot. */
interface Bootable {
  image: string;
  imageDigest: string;
  isolation: Isolation;
  settings: Json<MachineSettings>;
  savedState: Json<SavedState> | null;
}

interface MachineTable
  extends ObjectTable,
    MountsColumn,
    MachineEffectColumns,
    MachineUploadColumns,
    Bootable,
    PackagesColumn {
  accelerator: Accelerator | null;
  /** A machine that was kept ready has an id of its own. This is the one that its request stood for, which a retry looks for. */
  requestedId: string | null;
  projectId: string;
  name: string;
  /** What was last seen. `stopping` also asks that the present boot end, whatever is desired. */
  state: MachineState;
  desired: Desire;
  reason: string | null;
  /** Counts its boots. */
  generation: number;
  diskId: string;
  /** In a fleet, the host that has its disk, or had it last. */
  host: string | null;
  labels: Json<Record<string, string>>;
  ephemeral: Bit;
  /** The snapshot that its disk descends from most nearly. */
  snapshotId: string | null;
  /** The snapshot that it was made from. */
  originId: string | null;
  forkedFrom: string | null;
  /** Its current task. */
  taskId: string;
  /** The name of the environment whose network rules it follows. */
  environment: string | null;
  /** Set if it runs a step of a build. Listings leave it out. */
  stepKey: string | null;
  expiresAt: number | null;
  archivedAt: number | null;
  /** `archivedAt` plus `deleteAfter`, kept here so that a timer need not read every archived machine. */
  deleteAt: number | null;
}

interface SnapshotTable extends ObjectTable, SnapshotEffectColumns, SnapshotUploadColumns, Bootable {
  projectId: string;
  machineId: string;
  machineName: string;
  name: string | null;
  parentId: string | null;
  cause: SnapshotCause;
  labels: Json<Record<string, string>>;
  /** Null until measured against its present parent. */
  bytes: number | null;
  lastUsedAt: number;
}

/** What is kept of a request to run a command. Its variables are not: they may hold credentials. */
export interface CommandRequest {
  argv: string[] | null;
  shell: string | null;
  cwd: string | null;
  user: string;
  tty: TerminalSize | null;
  interactive: boolean;
  why: string | null;
  once?: string | undefined;
  attach: boolean;
  background: boolean;
  /** What E2B's clients know it by. */
  process?: { pid: number; tag?: string | undefined };
}

interface CommandTable extends ObjectTable {
  projectId: string;
  machineId: string;
  generation: number;
  request: Json<CommandRequest>;
  /** Tells a repeat from a different command under the same key. */
  fingerprint: string;
  key: string | null;
  state: CommandState;
  exitCode: number | null;
  signal: string | null;
  timedOut: Bit;
  reason: string | null;
  outputBytes: number;
  failedBefore: Json<Command["failedBefore"]> | null;
  endedAt: number | null;
  /** In a fleet, the server that waits for its end. */
  serverId: string | null;
}

/** The keyed runs in one disk's history. They are copied with the disk, to a snapshot and from it. */
interface CommandKeyTable {
  /** A machine or a snapshot. */
  holderId: string;
  key: string;
  commandId: string;
}

export interface Tables
  extends EnvironmentTables,
    TimelineTables,
    NetworkTables,
    HostTables,
    EffectTables,
    RebuildTables,
    ObjectTables,
    UsageTables,
    VolumeTables,
    ReaderTables,
    SandboxTables,
    ServerTables,
    ServiceTables,
    DesktopTables,
    SshTables,
    ConsoleTables,
    TaskTables {
  migrations: { name: string; appliedAt: number };
  projects: ObjectTable & { name: string };
  apiKeys: ApiKeyTable;
  requests: RequestTable;
  machines: MachineTable;
  snapshots: SnapshotTable;
  commands: CommandTable;
  commandKeys: CommandKeyTable;
  /** Disks and snapshots that are being made or removed. */
  inTransit: { id: string };
}

export type Row<Table extends keyof Tables> = Selectable<Tables[Table]>;
