import { sql } from "kysely";
import type { Prices } from "../../contract/api/usage.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { record } from "../timeline/record.ts";
import { MEASURES, priced } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";
import { METER_TURN, readMeters } from "./meter.ts";

/** Charges the storage that has accrued with no row, for all machines at rest in two statements. */
async function chargeStorage(db: Database, prices: Prices): Promise<void> {
  const now = sql.lit(Date.now());
  const kept = sql<number>`stored * ((${now} - "readAt") / 1000.0)`;
  const perByteSecond = priced({ storedByteSeconds: 1 }, prices).cost;
  await sql`
    insert into usage ("accountId", grain, slot, "startAt", "endAt", ${sql.join(MEASURES.map((name) => sql.ref(name)))})
    select "accountId", 0, "readAt", "readAt", ${now}, 0, 0, ${kept}, 0, ${kept} * ${perByteSecond}
    from meters where "readAt" < ${now}`.execute(db);
  await db.updateTable("meters").set({ readAt: now }).where("readAt", "<", now).execute();
}

/** What was used until now keeps its cost. */
export async function setPrices(core: Core, caller: Caller, changes: Partial<Prices>): Promise<Prices> {
  requireOperator(caller);
  const running = await core.db.selectFrom("machines").select("id").where("desired", "=", "running").execute();
  await readMeters(
    core,
    running.map((row) => row.id),
  );
  const saved = await core.turns.take(METER_TURN, () =>
    core.db.transaction().execute(async (db) => {
      const before = await pricesOf(db);
      const prices = { ...before, ...changes };
      if (prices.storageGibMonth !== before.storageGibMonth) await chargeStorage(db, before);
      await db.deleteFrom("prices").execute();
      await db
        .insertInto("prices")
        .values({ id: "current", prices: toJson(prices) })
        .execute();
      await record(db, caller, { kind: "prices.changed", data: prices });
      return prices;
    }),
  );
  await core.store.flush();
  return saved;
}
