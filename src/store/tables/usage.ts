import type { Amounts, Prices, QuotaLimits } from "../../contract/api/usage.ts";
import type { Json } from "../json.ts";

/** Whom usage is charged to: a machine, with the task and the labels that it had. It outlives the machine. */
interface UsageAccountTable {
  id: string;
  projectId: string;
  machineId: string;
  machineName: string;
  taskId: string;
  labels: Json<Record<string, string>>;
  createdAt: number;
}

/** Amounts that count as spread evenly from `startAt` to `endAt`. */
interface UsageTable extends Amounts {
  accountId: string;
  /** The span lies within `slot` and `slot + grain`. With a grain of 0 it has any length, and is never merged. */
  grain: number;
  slot: number;
  startAt: number;
  endAt: number;
}

/** A boot's counters as they were last read. */
export interface Dial {
  generation: number;
  cpuSeconds: number;
  trafficBytes: number;
  /** Null unless it was awake. */
  memory: number | null;
}

/** All up to `readAt` is in `usage`. Since then, `stored` has accrued with no row. */
interface MeterTable {
  machineId: string;
  accountId: string;
  readAt: number;
  /** When to read it again. Null for a machine at rest. */
  dueAt: number | null;
  stored: number;
  /** `untold` is what has accrued since `toldAt`, and is not on the timeline yet. */
  state: Json<{ dial: Dial; untold: Amounts; toldAt: number }>;
}

interface QuotaTable {
  projectId: string;
  limits: Json<QuotaLimits>;
  /** This month's cost: added up at `countedAt`, and raised since by each reading. */
  spent: number;
  countedAt: number;
}

export interface UsageTables {
  usageAccounts: UsageAccountTable;
  usage: UsageTable;
  meters: MeterTable;
  /** One row at most. */
  prices: { id: "current"; prices: Json<Prices> };
  quotas: QuotaTable;
}
