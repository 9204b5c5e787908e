// A home's PostgreSQL, for work that must not migrate it or wait for its server.
import { open } from "node:fs/promises";
import { Kysely, sql } from "kysely";
import { copyTables, listTables } from "../store/copy.ts";
import { migrate } from "../store/migrate.ts";
import { MIGRATIONS } from "../store/migrations/index.ts";
import { describePostgres } from "../store/postgres/address.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import type { Database } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { refuseNewer, removeDatabase } from "./database-file.ts";

/** The client library is loaded only by a home that uses it. */
export const connectTo = async (url: string): Promise<Database> =>
  (await import("../store/postgres/open.ts")).connectPatiently(url);

export async function migrationsIn(db: Database): Promise<string[]> {
  const { rows } = await sql`select 1 where to_regclass('migrations') is not null`.execute(db);
  if (rows.length === 0) return [];
  return (await db.selectFrom("migrations").select("name").execute()).map(({ name }) => name).sort();
}

/** Writes it, as of one instant, into a private SQLite file. It holds up no server. */
export async function dumpPostgres(url: string, path: string): Promise<void> {
  await using postgres = await connectTo(url);
  await removeDatabase(path);
  await using file = await open(path, "wx", 0o600);
  await using sqlite = new Kysely<Tables>({ dialect: sqliteDialect(path) });
  const dump = async (from: Database, to: Database): Promise<void> => {
    const applied = await migrationsIn(from);
    refuseNewer(describePostgres(url), applied);
    await migrate(to, path, Object.fromEntries(Object.entries(MIGRATIONS).filter(([name]) => applied.includes(name))));
    if (applied.length > 0) await copyTables(from, to, await listTables(to));
  };
  const snapshot = postgres.transaction().setAccessMode("read only");
  await snapshot.execute((from) => sqlite.transaction().execute((to) => dump(from, to)));
  await sql`pragma wal_checkpoint(truncate)`.execute(sqlite);
  await file.sync();
}

/** Migrates it and takes that back. Its servers' writes wait meanwhile. */
export async function rehearseOnPostgres(url: string): Promise<void> {
  await using postgres = await connectTo(url);
  const transaction = await postgres.startTransaction().execute();
  await migrate(transaction, describePostgres(url)).finally(() => transaction.rollback().execute());
}
