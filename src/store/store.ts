import { open } from "node:fs/promises";
import { type Expression, Kysely, type SqlBool, sql } from "kysely";
import type { Client } from "pg";
import { bytesOnDisk } from "../lib/bytes-on-disk.ts";
import { unless } from "../lib/system-errors.ts";
import { isPostgresUrl } from "./dialect.ts";
import { migrate } from "./migrate.ts";
import { sqliteDialect } from "./sqlite.ts";
import type { Tables } from "./tables.ts";

/**
 * The database, or a transaction on it. Queries take effect in the order that they are asked, and transactions run one at
 * a time, among all servers. So inside one use only it, wait for nothing else, and do not go on after a failed statement.
 */
export type Database = Kysely<Tables>;

export interface Store extends AsyncDisposable {
  db: Database;
  /** Absent on SQLite. `connect` gives a session of the caller's own, as LISTEN and session locks need. */
  postgres?: { connect(): Promise<Client> };
  /** What is committed already survives the server's death. After this, it survives a power cut too. */
  flush(): Promise<void>;
  bytes(): Promise<number>;
}

/** `location` is a file's path, or a PostgreSQL URL. */
export async function openStore(location: string): Promise<Store> {
  return isPostgresUrl(location) ? (await import("./postgres/open.ts")).openPostgres(location) : openSqlite(location);
}

async function openSqlite(path: string): Promise<Store> {
  // Made here so that it, and the journal that copies its mode, are private.
  await (await open(path, "a", 0o600)).close();
  const db = new Kysely<Tables>({ dialect: sqliteDialect(path) });
  try {
    await migrate(db, path);
  } catch (error) {
    await db.destroy();
    throw error;
  }
  return {
    db,
    async flush() {
      // SQLite holds no lock on this file, so closing it here drops none.
      await using journal = await unless("ENOENT", open(`${path}-wal`));
      await journal?.datasync();
    },
    bytes: async () => (await bytesOnDisk(path)) + (await bytesOnDisk(`${path}-wal`)),
    [Symbol.asyncDispose]: () => db.destroy(),
  };
}

/** The value of `key` in the `labels` column, or null. */
export function labelValue(key: string): Expression<string | null> {
  return sql`json_extract(labels, ${`$."${key}"`})`;
}

/** Whether the `labels` column satisfies `KEY=VALUE`, or has `KEY`. */
export function hasLabel(filter: string): Expression<SqlBool> {
  const [key = "", ...value] = filter.split("=");
  const found = labelValue(key);
  return value.length === 0 ? sql<SqlBool>`${found} is not null` : sql<SqlBool>`${found} = ${value.join("=")}`;
}

export function isUniqueViolation(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return error.message.startsWith("UNIQUE constraint failed") || ("code" in error && error.code === "23505");
}
