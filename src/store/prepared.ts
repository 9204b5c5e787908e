// For the queries that every command makes. Building one and writing its SQL takes longer than SQLite takes to answer.
import { type Compilable, type CompiledQuery, SqliteIntrospector } from "kysely";
import type { Database } from "./store.ts";

/**
 * On SQLite the query is built once, with a symbol for each value. So `build` may only hand the values on, and every call
 * must give the same names. PostgreSQL's SQL depends on the values' types, and is written each time.
 */
export function prepared<Values extends object, Row>(
  build: (db: Database, values: Values) => Compilable<Row>,
): (db: Database, values: Values) => Promise<Row[]> {
  let query: CompiledQuery<Row> | undefined;
  return async (db, values) => {
    if (!(db.introspection instanceof SqliteIntrospector)) return (await db.executeQuery(build(db, values))).rows;
    const slots = (): Values => Object.fromEntries(Object.keys(values).map((name) => [name, Symbol(name)])) as Values;
    query ??= build(db, slots()).compile();
    const parameters = query.parameters.map((each) =>
      typeof each === "symbol" ? values[each.description as keyof Values] : each,
    );
    return (await db.executeQuery<Row>({ ...query, parameters })).rows;
  };
}
