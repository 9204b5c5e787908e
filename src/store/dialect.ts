// The few things that are said differently to the two databases.
import { type Kysely, PostgresAdapter, type RawBuilder, sql } from "kysely";

export const isPostgresUrl = (location: string): boolean => /^postgres(ql)?:\/\//.test(location);

export function isPostgres(db: Pick<Kysely<unknown>, "getExecutor">): boolean {
  return db.getExecutor().adapter instanceof PostgresAdapter;
}

/** The database's clock, in milliseconds. Servers whose own clocks differ agree on this one. */
export function databaseNow(db: Pick<Kysely<unknown>, "getExecutor">): RawBuilder<number> {
  return isPostgres(db)
    ? sql`cast(extract(epoch from clock_timestamp()) * 1000 as bigint)`
    : sql`cast(unixepoch('subsec') * 1000 as integer)`;
}
