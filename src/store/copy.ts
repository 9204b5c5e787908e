// Copies all rows between a SQLite and a PostgreSQL database that have the same migrations. The tables are read from
// SQLite's own catalogue, so a new one needs no mention here. Both ends must be transactions.
import { hash } from "node:crypto";
import { sql } from "kysely";
import { isPostgres } from "./dialect.ts";
import type { Database } from "./store.ts";

/** Each database has its own migrations. The others describe running servers, of which a copy has none. */
const LEFT_OUT = new Set(["migrations", "servers", "turns"]);
const BATCH = 200;

export interface Table {
  name: string;
  columns: { name: string; type: string; pk: number }[];
}

/** Each comes after those that it refers to. The event index is virtual, and so not among them: it is filled again. */
export async function listTables(sqlite: Database): Promise<Table[]> {
  const { rows: all } = await sql<{ name: string }>`
    select name from pragma_table_list where type = 'table' and name not like 'sqlite_%' order by name`.execute(sqlite);
  const [seen, tables] = [new Set(LEFT_OUT), new Array<Table>()];
  async function visit(name: string): Promise<void> {
    if (seen.has(name)) return;
    seen.add(name);
    const parents = await sql<{ table: string }>`select "table" from pragma_foreign_key_list(${name})`.execute(sqlite);
    for (const { table } of parents.rows) await visit(table);
    const columns = sql<Table["columns"][number]>`select name, type, pk from pragma_table_info(${name})`;
    tables.push({ name, columns: (await columns.execute(sqlite)).rows });
  }
  for (const { name } of all) await visit(name);
  return tables;
}

const keyOf = ({ columns }: Table) => columns.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
const namesOf = (columns: Table["columns"]) => sql.join(columns.map(({ name }) => sql.id(name)));

async function* sqliteRows(db: Database, table: Table): AsyncGenerator<Record<string, unknown>[]> {
  for (let after: unknown = -Infinity; after !== undefined; ) {
    const { rows } = await sql<Record<string, unknown>>`
      select rowid as "#", * from ${sql.id(table.name)} where rowid > ${after} order by rowid limit ${BATCH}`.execute(
      db,
    );
    if (rows.length > 0) yield rows;
    after = rows[BATCH - 1]?.["#"];
  }
}

async function* postgresRows(db: Database, table: Table): AsyncGenerator<Record<string, unknown>[]> {
  const key = keyOf(table);
  const order = namesOf(key.length > 0 ? key : table.columns);
  await sql`declare reading no scroll cursor for select * from ${sql.id(table.name)} order by ${order}`.execute(db);
  for (;;) {
    const { rows } = await sql<Record<string, unknown>>`fetch ${sql.lit(BATCH)} from reading`.execute(db);
    if (rows.length === 0) break;
    yield rows;
  }
  await sql`close reading`.execute(db);
}

async function* batchesOf(db: Database, table: Table): AsyncGenerator<unknown[][]> {
  // SQLite keeps a fraction that is put in a whole column.
  const fit = (value: unknown, type: string) =>
    typeof value === "number" && /int/i.test(type) ? Math.round(value) : value;
  for await (const rows of (isPostgres(db) ? postgresRows : sqliteRows)(db, table))
    yield rows.map((row) => table.columns.map(({ name, type }) => fit(row[name], type)));
}

/** A number that was given to a row, even to one that is gone, is not given again: cursors hold them. */
async function carryCounter(from: Database, to: Database, table: Table): Promise<void> {
  const [key, ...more] = keyOf(table);
  if (key?.type.toLowerCase() !== "integer" || more.length > 0) return;
  const sequence = sql`pg_get_serial_sequence(quote_ident(${table.name}), ${key.name})`;
  const read = isPostgres(from)
    ? sql<{ last: number | null }>`select pg_sequence_last_value(${sequence}) as last`
    : sql<{ last: number | null }>`select seq as last from sqlite_sequence where name = ${table.name}`;
  const last = (await read.execute(from)).rows[0]?.last;
  if (!last) return;
  if (isPostgres(to)) {
    await sql`select setval(${sequence}, ${last})`.execute(to);
    return;
  }
  await sql`delete from sqlite_sequence where name = ${table.name}`.execute(to);
  await sql`insert into sqlite_sequence (name, seq) values (${table.name}, ${BigInt(last)})`.execute(to);
}

/** `to` has only what its migrations put there, which is replaced. */
export async function copyTables(from: Database, to: Database, tables: Table[]): Promise<void> {
  for (const { name } of tables.toReversed()) await sql`delete from ${sql.id(name)}`.execute(to);
  for (const table of tables) {
    for await (const rows of batchesOf(from, table)) {
      const values = sql.join(rows.map((row) => sql`(${sql.join(row)})`));
      await sql`insert into ${sql.id(table.name)} (${namesOf(table.columns)}) values ${values}`.execute(to);
    }
    await carryCounter(from, to, table);
  }
}

/** The digest is a sum, so the order of the rows does not count. */
async function summarise(db: Database, table: Table): Promise<{ rows: number; digest: bigint }> {
  const summary = { rows: 0, digest: 0n };
  for await (const rows of batchesOf(db, table)) {
    summary.rows += rows.length;
    for (const row of rows) summary.digest += BigInt(`0x${hash("sha256", JSON.stringify(row))}`);
  }
  return summary;
}

/** Reads every row of both. `rows` counts those of `one`, and `differing` names tables. */
export async function compareTables(
  one: Database,
  other: Database,
  tables: Table[],
): Promise<{ rows: number; differing: string[] }> {
  const result = { rows: 0, differing: new Array<string>() };
  for (const table of tables) {
    const [first, second] = [await summarise(one, table), await summarise(other, table)];
    result.rows += first.rows;
    if (first.rows !== second.rows || first.digest !== second.digest) result.differing.push(table.name);
  }
  return result;
}
