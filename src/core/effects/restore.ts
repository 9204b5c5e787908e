// A ledger from a back-up lacks whatever was sent after the back-up was taken.
import type { LedgerStatus } from "../../contract/api/effects.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";

export async function doubtLedger(db: Database, takenAt: number): Promise<void> {
  await db.insertInto("ledgerGaps").values({ takenAt }).execute();
  await db.deleteFrom("effects").where("hold", "=", "overwritten").where("state", "=", "held").execute();
  await db
    .updateTable("effects")
    .set({
      state: "unknown",
      inFlight: 0,
      attempt: null,
      dueAt: null,
      status: null,
      reason: "the ledger was restored from a back-up, and it may have been sent since",
      updatedAt: Date.now(),
    })
    .where((where) => where.or([where("heldBytes", "is not", null), where("inFlight", "=", 1)]))
    .execute();
}

export async function getLedger(db: Database): Promise<LedgerStatus> {
  const gap = await db.selectFrom("ledgerGaps").selectAll().orderBy("takenAt").limit(1).executeTakeFirst();
  return { gapSince: timeOf(gap?.takenAt ?? null) };
}

export async function acknowledgeRestore(core: Core, caller: Caller): Promise<LedgerStatus> {
  requireOperator(caller);
  await core.db.transaction().execute(async (db) => {
    const { numDeletedRows } = await db.deleteFrom("ledgerGaps").executeTakeFirst();
    if (numDeletedRows > 0) await record(db, caller, { kind: "ledger.acknowledged" });
  });
  await core.store.flush();
  return getLedger(core.db);
}
