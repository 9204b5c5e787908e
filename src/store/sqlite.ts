// Kysely's SQLite dialect is written for better-sqlite3. This gives node:sqlite the same shape.
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { SqliteDialect, type SqliteStatement } from "kysely";
import { checkpointAside, mayCheckpointAside } from "./checkpoints.ts";

/** Queries come from a fixed set of shapes, apart from lists of differing length. */
const CACHED_STATEMENTS = 500;

export function sqliteDialect(path: string): SqliteDialect {
  const database = new DatabaseSync(path, { timeout: 5000 });
  // NORMAL survives the death of the process. Store.flush() covers a power cut, off the event loop.
  database.exec("pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on");
  const checkpoints = path !== ":memory:" && mayCheckpointAside() ? checkpointAside(database, path) : undefined;
  const statements = new Map<string, SqliteStatement>();

  function prepare(sql: string): SqliteStatement {
    const statement = database.prepare(sql);
    const values = (parameters: readonly unknown[]): SQLInputValue[] => parameters as SQLInputValue[];
    return {
      reader: statement.columns().length > 0,
      all: (parameters) => statement.all(...values(parameters)),
      run(parameters) {
        // On a full disk SQLite rolls back by itself. To do so again would fail, and hide the cause.
        if (sql === "rollback" && !database.isTransaction) return { changes: 0, lastInsertRowid: 0 };
        const result = statement.run(...values(parameters));
        checkpoints?.afterWrite();
        return result;
      },
      iterate: (parameters) => statement.iterate(...values(parameters)),
    };
  }

  return new SqliteDialect({
    database: {
      close() {
        checkpoints?.close();
        database.close();
      },
      prepare(sql) {
        if (statements.size >= CACHED_STATEMENTS) statements.clear();
        const statement = statements.get(sql) ?? prepare(sql);
        statements.set(sql, statement);
        return statement;
      },
    },
  });
}
