// Whether a project may have more. For one without a quota, each check is a single look-up.

import { sql } from "kysely";
import type { MachineSettings } from "../../contract/api/machines.ts";
import type { Quota } from "../../contract/api/usage.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatCost, formatSize } from "../../contract/units.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { bytesPromised } from "../volumes/rows.ts";
import { type Span, startOfMonth } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";

export function quotaOf(db: Database, projectId: string) {
  const quotas = db.selectFrom("quotas").innerJoin("projects", "projects.id", "projectId");
  return quotas.selectAll("quotas").select("projects.name").where("projectId", "=", projectId).executeTakeFirst();
}

export function isSpent(quota: Row<"quotas"> | undefined): boolean {
  const budget = quota && fromJson(quota.limits).budget;
  if (!quota || typeof budget !== "number") return false;
  return (quota.countedAt < startOfMonth(Date.now()) ? 0 : quota.spent) >= budget;
}

/** Only the part of `span` after the last count is new to it. */
export async function addToSpent(
  db: Database,
  projectId: string,
  { startAt, endAt }: Span,
  cost: number,
): Promise<void> {
  const quota = cost > 0 ? await quotaOf(db, projectId) : undefined;
  if (!quota || endAt <= quota.countedAt) return;
  const share = (endAt - Math.max(startAt, quota.countedAt)) / (endAt - startAt);
  await db
    .updateTable("quotas")
    .set({ spent: sql`spent + ${cost * share}` })
    .where("projectId", "=", projectId)
    .execute();
}

/** What the project holds now, without the machine `except`. */
export async function heldBy(db: Database, projectId: string, except = ""): Promise<Omit<Quota["used"], "budget">> {
  const own = db.selectFrom("machines").where("projectId", "=", projectId).where("id", "!=", except);
  const all = own.where("desired", "!=", "deleted").select(({ fn }) => fn.countAll<number>().as("count"));
  const started = own.where("desired", "in", ["running", "asleep"]).where("state", "not in", ["archived", "failed"]);
  const sizes = (await started.select("settings").execute()).map((row) => fromJson(row.settings));
  const { stored } = await db
    .selectFrom("meters")
    .innerJoin("usageAccounts", "usageAccounts.id", "accountId")
    .select(({ fn }) => fn.sum<number | null>("stored").as("stored"))
    .where("projectId", "=", projectId)
    .executeTakeFirstOrThrow();
  return {
    machines: Number((await all.executeTakeFirstOrThrow()).count),
    // In thousandths, since 0.1 + 0.2 would pass a limit of 0.3.
    cpus: sizes.reduce((sum, { cpus }) => sum + Math.round(cpus * 1000), 0) / 1000,
    memory: sizes.reduce((sum, { memory }) => sum + memory, 0),
    stored: Number(stored) + (await bytesPromised(db, projectId)),
  };
}

function exceeded(project: string, what: string, flag: string, wayOut: string): BerthError {
  return new BerthError("quota_exceeded", `project "${project}" ${what}`, {
    hint: `${wayOut}, or ask the operator for more: berth --project ${project} quota --${flag}`,
  });
}

/** For whatever would make a machine run. */
export async function checkBudget(db: Database, projectId: string): Promise<void> {
  const quota = await quotaOf(db, projectId);
  if (!quota || !isSpent(quota)) return;
  const budget = formatCost(fromJson(quota.limits).budget ?? 0, (await pricesOf(db)).currency);
  throw exceeded(quota.name, `has spent its budget of ${budget} for this month`, "budget N", "wait for next month");
}

/**
 * Throws if the machine, at this size, does not fit its project's quota. Call it in the transaction or the turn that
 * notes the change. `before` is its size until now, if it is started already: a limit that it does not press on is not held against it.
 */
export async function checkQuota(
  db: Database,
  machine: Pick<Row<"machines">, "id" | "projectId" | "settings">,
  change: { isNew?: boolean; starts: boolean; before?: MachineSettings },
): Promise<void> {
  const quota = await quotaOf(db, machine.projectId);
  if (!quota) return;
  const [limits, size] = [fromJson(quota.limits), fromJson(machine.settings)];
  const held = await heldBy(db, machine.projectId, machine.id);
  if (change.isNew && limits.machines !== null && held.machines >= limits.machines)
    throw exceeded(quota.name, `is at its limit of ${limits.machines} machines`, "machines N", "delete one");
  if (change.isNew && limits.stored !== null && held.stored >= limits.stored) {
    const what = `stores ${formatSize(held.stored)}, and its limit is ${formatSize(limits.stored)}`;
    throw exceeded(quota.name, what, "stored SIZE", "delete machines, snapshots or volumes");
  }
  if (!change.starts) return;
  if (!change.before) await checkBudget(db, machine.projectId);
  for (const [measure, flag, show] of [
    ["cpus", "cpus N", (count: number) => `${count} CPUs`],
    ["memory", "memory SIZE", (bytes: number) => `${formatSize(bytes)} of memory`],
  ] as const) {
    const limit = limits[measure];
    if (limit === null || size[measure] <= (change.before?.[measure] ?? 0)) continue;
    if (held[measure] + size[measure] <= limit + 1e-9) continue;
    const what = `may have ${show(limit)}: its other machines have ${show(held[measure])}, and this one needs ${show(size[measure])}`;
    throw exceeded(quota.name, what, flag, "ask for a smaller machine, or archive one");
  }
}
