// All usage within a time, as one relation: the ledger's rows, and the storage that has accrued since each last reading.
import { type RawBuilder, sql } from "kysely";
import type { Amounts } from "../../contract/api/usage.ts";
import { type Database, hasLabel } from "../../store/store.ts";
import { byMeasure, MEASURES, priced } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";

export interface Selection {
  since: number;
  until: number;
  projectId?: string | undefined;
  machineId?: string | undefined;
  taskId?: string | undefined;
  labels?: string[] | undefined;
}

const whole = (value: number) => sql<number>`cast(${value} as bigint)`;
const real = (value: number) => sql<number>`cast(${value} as double precision)`;

/** Sums for each value of `keys`, which may name an account's columns, and `clippedStart` and `clippedEnd`. */
export async function sumUsage<Keys extends Record<string, string | number>>(
  db: Database,
  selection: Selection,
  keys: { [Name in keyof Keys]: RawBuilder<Keys[Name]> },
): Promise<(Amounts & Keys)[]> {
  const { projectId, machineId, taskId, labels = [] } = selection;
  const [since, until, now] = [whole(selection.since), whole(selection.until), whole(Date.now())];
  const perByteSecond = real(priced({ storedByteSeconds: 1 }, await pricesOf(db)).cost);
  const equal = Object.entries({ projectId, machineId, taskId }).filter(([, value]) => value !== undefined);
  const conditions = [...equal.map(([name, value]) => sql`a.${sql.ref(name)} = ${value}`), ...labels.map(hasLabel)];
  const kept = sql`stored * ((${now} - "readAt") / 1000.0)`;
  const named = Object.entries(keys).map(([name, key]) => sql`${key} as ${sql.ref(name)}`);
  const sums = MEASURES.map((measure) => sql`sum(${sql.ref(measure)} * share) as ${sql.ref(measure)}`);
  const grouping = named.length > 0 ? sql`group by ${sql.join(named.map((_, at) => sql.lit(at + 1)))}` : sql``;

  const query = (chosen: RawBuilder<unknown>) => sql<Amounts & Keys>`
    with spans as (
      select a.*, "startAt", "endAt", ${sql.join(MEASURES.map((measure) => sql.ref(measure)))}
      from "usageAccounts" a join usage on "accountId" = a.id
      where ${chosen} and "endAt" > ${since} and "startAt" < ${until}
      union all
      select a.*, "readAt", ${now}, 0, 0, ${kept}, 0, ${kept} * ${perByteSecond}
      from "usageAccounts" a join meters on "accountId" = a.id
      where ${chosen} and ${now} > ${since} and "readAt" < ${until} and "readAt" < ${now}
    ), clipped as (
      select spans.*,
        case when "startAt" < ${since} then ${since} else "startAt" end as "clippedStart",
        case when "endAt" > ${until} then ${until} else "endAt" end as "clippedEnd"
      from spans
    )
    select ${sql.join([...named, ...sums])}
    from (select clipped.*, ("clippedEnd" - "clippedStart") * 1.0 / ("endAt" - "startAt") as share from clipped) shares
    ${grouping}`;

  // A query holds up the whole server, so a wide one is asked in parts, by the first digit of the accounts' ids.
  const bounds = machineId || taskId ? ["0", "g"] : "0123456789abcdefg".split("");
  const groups = new Map<string, Amounts & Keys>();
  for (const [at, below] of bounds.slice(1).entries()) {
    const part = sql.join([sql`a.id >= ${bounds[at]} and a.id < ${below}`, ...conditions], sql` and `);
    for (const row of (await query(part).execute(db)).rows) {
      const group = JSON.stringify(Object.keys(keys).map((name) => row[name]));
      // The sum of no rows is null.
      const total = byMeasure((measure) => Number(row[measure]) + (groups.get(group)?.[measure] ?? 0));
      groups.set(group, { ...row, ...total });
    }
    await new Promise(setImmediate);
  }
  return [...groups.values()];
}
