import { open } from "node:fs/promises";
import { type Expression, Kysely, type SqlBool, sql } from "kysely";
import { bytesOnDisk } from "../lib/bytes-on-disk.ts";
import { unless } from "../lib/system-errors.ts";
import { migrate } from "./migrate.ts";
import { sqliteDialect } from "./sqlite.ts";
import type { Tables } from "./tables.ts";

/** The database, or a transaction on it. Inside a transaction use only that: there is one connection. */
export type Database = Kysely<Tables>;

export interface Store extends AsyncDisposable {
  db: Database;
  /** What is committed already survives the server's death. After this, it survives a power cut too. */
  flush(): Promise<void>;
  bytes(): Promise<number>;
}

export async function openStore(path: string): Promise<Store> {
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
  return sql`labels ->> ${`$."${key}"`}`;
}

/** Whether the `labels` column satisfies `KEY=VALUE`, or has `KEY`. */
export function hasLabel(filter: string): Expression<SqlBool> {
  const [key = "", ...value] = filter.split("=");
  const found = labelValue(key);
  return value.length === 0 ? sql<SqlBool>`${found} is not null` : sql<SqlBool>`${found} = ${value.join("=")}`;
}

export function isUniqueViolation(error: unknown): boolean {
  return error instanceof Error && error.message.startsWith("UNIQUE constraint failed");
}
