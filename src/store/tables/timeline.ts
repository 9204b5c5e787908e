import type { Generated } from "kysely";
import type { Json } from "../json.ts";
import type { Bit } from "../tables.ts";

interface EventTable {
  /** Within a project, this is the order of commits: writers take turns on the project's chain. */
  seq: Generated<number>;
  projectId: string;
  machineId: string | null;
  machineName: string | null;
  taskId: string | null;
  time: number;
  kind: string;
  actor: string;
  summary: string;
  data: Json<Record<string, unknown>>;
  previousInProject: string | null;
  previousInMachine: string | null;
  previousInTask: string | null;
  hash: string;
}

/** Both ends of the timeline of a project, a machine or a task. It outlives the machine. */
interface ChainTable {
  /** The project's, the machine's or the task's. */
  id: string;
  projectId: string;
  /** A machine's. */
  name: string | null;
  createdAt: number;
  /** All the events that it has had. */
  length: number;
  /** The hash of the last. */
  head: string | null;
  /** How many retention has removed, and the hash and the `seq` of the last of those. */
  expired: Generated<number>;
  base: string | null;
  baseSeq: Generated<number>;
}

/** Events that did not fit a machine's allowance, until one event reports them. */
interface DroppedTable {
  machineId: string;
  projectId: string;
  /** The first word of their kind. */
  noun: string;
  /** What they had in common. Empty for the rest. */
  about: string;
  count: number;
  since: number;
}

/** How far a disk's changes are in the timeline. The row outlives its disk until the last are. */
interface SurveyTable {
  diskId: string;
  machineId: string;
  projectId: string;
  imageDigest: string;
  /** What the disk may have been copied from. */
  snapshotId: string | null;
  /** Its machine's latest snapshot when its last boot ended, for a survey that comes after a rollback or a deletion. */
  lastSnapshotId: string | null;
  /** Of its latest boot. */
  generation: number;
  /** It may have changes that are not recorded. */
  open: Bit;
  /** Names the host's list of its files as last recorded. 0 before the first. */
  mark: number;
  surveyedAt: number;
}

export interface TimelineTables {
  events: EventTable;
  chains: ChainTable;
  droppedEvents: DroppedTable;
  surveys: SurveyTable;
}
