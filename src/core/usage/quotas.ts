import type { Quota, QuotaLimits, SetQuota } from "../../contract/api/usage.ts";
import { unlessGone } from "../../contract/errors.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, requireOperator, system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { moveTo } from "../machines/lifecycle.ts";
import { liveMachines, operate } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { HOUR, startOfMonth } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";
import { heldBy, isSpent, quotaOf } from "./quota-checks.ts";
import { sumUsage } from "./spans.ts";

const UNLIMITED: QuotaLimits = { machines: null, cpus: null, memory: null, stored: null, budget: null };

async function countSpent(db: Database, projectId: string): Promise<{ spent: number; countedAt: number }> {
  const now = Date.now();
  const [total] = await sumUsage(db, { projectId, since: startOfMonth(now), until: now + 1 }, {});
  return { spent: total?.cost ?? 0, countedAt: now };
}

export async function getQuota({ db }: Core, { projectId }: Caller): Promise<Quota> {
  const quota = await quotaOf(db, projectId);
  return {
    currency: (await pricesOf(db)).currency,
    limits: quota ? fromJson(quota.limits) : UNLIMITED,
    used: { ...(await heldBy(db, projectId)), budget: (await countSpent(db, projectId)).spent },
  };
}

/** What the project already has stays, though it be more than a new limit. */
export async function setQuota(core: Core, caller: Caller, changes: SetQuota): Promise<Quota> {
  requireOperator(caller);
  const { projectId } = caller;
  await core.db.transaction().execute(async (db) => {
    const before = await quotaOf(db, projectId);
    const limits = { ...(before ? fromJson(before.limits) : UNLIMITED), ...changes };
    await db.deleteFrom("quotas").where("projectId", "=", projectId).execute();
    if (Object.values(limits).some((limit) => limit !== null)) {
      const row = { projectId, limits: toJson(limits), ...(await countSpent(db, projectId)) };
      await db.insertInto("quotas").values(row).execute();
    }
    await record(db, caller, { kind: "quota.changed", data: limits });
  });
  await core.store.flush();
  return getQuota(core, caller);
}

/** Puts the machines of a project that has spent its budget to sleep, which loses nothing and costs only storage. */
export async function enforceBudgets(core: Core): Promise<void> {
  for (const quota of await core.db.selectFrom("quotas").selectAll().execute()) {
    const { projectId, countedAt } = quota;
    if (fromJson(quota.limits).budget === null) continue;
    // The storage of machines at rest reaches `spent` only by a count.
    if (countedAt < Math.max(Date.now() - HOUR, startOfMonth(Date.now()))) {
      await core.db.transaction().execute(async (db) => {
        const counted = await countSpent(db, projectId);
        await db.updateTable("quotas").set(counted).where("projectId", "=", projectId).execute();
      });
    }
    if (!isSpent(await quotaOf(core.db, projectId))) continue;
    const running = liveMachines(core.db).where("projectId", "=", projectId).where("desired", "=", "running");
    for (const machine of await running.where("state", "=", "running").execute()) {
      if (core.operations.busy(machine.id)) continue;
      const errand = { by: system(projectId), reason: "its project has spent its budget" };
      const put = operate(core, machine, async (row, signal) =>
        row.state === "running" ? moveTo(core, row, "asleep", { ...errand, signal }) : row,
      );
      inBackground(core, "put a machine to sleep", unlessGone(put));
    }
  }
}
