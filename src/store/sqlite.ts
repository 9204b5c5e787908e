// Kysely's SQLite dialect is written for better-sqlite3. This gives node:sqlite the same shape.
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { SqliteDialect, type SqliteStatement } from "kysely";

/** Queries come from a fixed set of shapes, apart from lists of differing length. */
const CACHED_STATEMENTS = 500;

export function sqliteDialect(path: string): SqliteDialect {
  const database = new DatabaseSync(path, { timeout: 5000 });
  // NORMAL survives the death of the process. Store.flush() covers a power cut, off the event loop.
  database.exec("pragma journal_mode = wal; pragma synchronous = normal; pragma foreign_keys = on");
  const statements = new Map<string, SqliteStatement>();

  function prepare(sql: string): SqliteStatement {
    const statement = database.prepare(sql);
    const values = (parameters: readonly unknown[]): SQLInputValue[] => parameters as SQLInputValue[];
    return {
      reader: statement.columns().length > 0,
      all: (parameters) => statement.all(...values(parameters)),
      // On a full disk SQLite rolls back by itself. To do so again would fail, and hide the cause.
      run: (parameters) =>
        sql === "rollback" && !database.isTransaction
          ? { changes: 0, lastInsertRowid: 0 }
          : statement.run(...values(parameters)),
      iterate: (parameters) => statement.iterate(...values(parameters)),
    };
  }

  return new SqliteDialect({
    database: {
      close: () => database.close(),
      prepare(sql) {
        if (statements.size >= CACHED_STATEMENTS) statements.clear();
        const statement = statements.get(sql) ?? prepare(sql);
        statements.set(sql, statement);
        return statement;
      },
    },
  });
}
