// The rows of what was used. They are fine while they are recent, and merged as they age.
import { sql } from "kysely";
import type { Amounts, Prices } from "../../contract/api/usage.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { byMeasure, cutToSlots, DAY, floorTo, HOUR, MINUTE, type Span, scale } from "./amounts.ts";

const FREE: Prices = { currency: "USD", cpuHour: 0, memoryGibHour: 0, storageGibMonth: 0, trafficGib: 0 };

const AGING = [
  { grain: MINUTE, into: HOUR, after: 3 * HOUR },
  { grain: HOUR, into: DAY, after: 7 * DAY },
];
const MERGED_AT_ONCE = 200;

export async function pricesOf(db: Database): Promise<Prices> {
  const row = await db.selectFrom("prices").select("prices").executeTakeFirst();
  return row ? fromJson(row.prices) : FREE;
}

/** No two of `rows` may be of one account and slot. */
export async function addUsage(db: Database, rows: Row<"usage">[]): Promise<void> {
  if (rows.length === 0) return;
  const [had, adds] = [(name: string) => sql.ref(`usage.${name}`), (name: string) => sql.ref(`excluded.${name}`)];
  const pick = (name: string, order: "<" | ">") =>
    sql<number>`case when ${had(name)} ${sql.raw(order)} ${adds(name)} then ${had(name)} else ${adds(name)} end`;
  await db
    .insertInto("usage")
    .values(rows)
    .onConflict((conflict) =>
      conflict.columns(["accountId", "grain", "slot"]).doUpdateSet({
        ...byMeasure((measure) => sql<number>`${had(measure)} + ${adds(measure)}`),
        startAt: pick("startAt", "<"),
        endAt: pick("endAt", ">"),
      }),
    )
    .execute();
}

export function chargesFor(accountId: string, span: Span, amounts: Amounts): Row<"usage">[] {
  return cutToSlots(span).map((piece) => {
    const share = (piece.endAt - piece.startAt) / (span.endAt - span.startAt);
    return { accountId, ...piece, ...scale(amounts, share) };
  });
}

/** Each batch is one transaction, so the totals are the same at every instant. */
export async function mergeOldUsage(database: Database, now = Date.now()): Promise<void> {
  for (const { grain, into, after } of AGING) {
    const mergeSome = async (db: Database): Promise<number> => {
      const rows = await db
        .selectFrom("usage")
        .selectAll()
        .where("grain", "=", grain)
        .where("slot", "<", floorTo(now - after, into))
        .limit(MERGED_AT_ONCE)
        .execute();
      for (const row of rows) {
        const { accountId, slot } = row;
        const gone = db.deleteFrom("usage").where((where) => where.and({ accountId, grain, slot }));
        // Another server may be at the same rows.
        if ((await gone.executeTakeFirst()).numDeletedRows > 0)
          await addUsage(db, [{ ...row, grain: into, slot: floorTo(slot, into) }]);
      }
      return rows.length;
    };
    while ((await database.transaction().execute(mergeSome)) === MERGED_AT_ONCE) await new Promise(setImmediate);
  }
}
