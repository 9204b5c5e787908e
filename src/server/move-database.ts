// The move of a home's state from SQLite to PostgreSQL. The caller makes sure that the home has no server.
import { sql } from "kysely";
import { BerthError } from "../contract/errors.ts";
import { indexEvents } from "../core/timeline/search.ts";
import { verifyChain } from "../core/timeline/verify.ts";
import type { Home } from "../lib/home.ts";
import { compareTables, copyTables, listTables } from "../store/copy.ts";
import { migrate } from "../store/migrate.ts";
import { describePostgres } from "../store/postgres/address.ts";
import { type Database, openStore } from "../store/store.ts";
import { rememberUrl } from "./database.ts";
import { copyDatabase, removeDatabase } from "./database-file.ts";
import { connectTo, migrationsIn } from "./database-postgres.ts";

export interface Moved {
  tables: number;
  rows: number;
  events: number;
  /** What was already wrong with a timeline in SQLite, and is the same in the copy. */
  brokenChains: string[];
}

const notEmpty = (name: string): BerthError =>
  new BerthError("conflict", `${name} is not empty, and nothing in it is ever replaced`, {
    hint: "make a new database with `createdb`, and name that in BERTH_DATABASE_URL",
  });

/** A server's first start makes a project. Tables with no migrations are another program's. */
async function isUsed(db: Database): Promise<boolean> {
  const found =
    (await migrationsIn(db)).length > 0
      ? sql`select 1 from projects limit 1`
      : sql`select 1 from pg_tables where schemaname = current_schema() limit 1`;
  return (await found.execute(db)).rows.length > 0;
}

export async function requireEmptyPostgres(url: string): Promise<void> {
  await using db = await connectTo(url);
  if (await isUsed(db)) throw notEmpty(describePostgres(url));
}

const misread = (what: string): BerthError =>
  new BerthError("internal", `the copy in PostgreSQL is not the same as SQLite: ${what}`, {
    hint: "the home is still on SQLite; please report this",
  });

/** If an earlier run got as far as its commit, the rows are all there, and are only compared. */
async function fill(from: Database, to: Database, name: string): Promise<Pick<Moved, "tables" | "rows">> {
  const used = await isUsed(to);
  await migrate(to, name);
  const tables = await listTables(from);
  if (!used) await copyTables(from, to, tables);
  const { rows, differing } = await compareTables(from, to, tables);
  if (differing.length > 0) throw used ? notEmpty(name) : misread(`see ${differing.join(", ")}`);
  return { tables: tables.length, rows };
}

/** Every event is in its project's chain. */
async function checkChains(from: Database, to: Database): Promise<Pick<Moved, "events" | "brokenChains">> {
  const result = { events: 0, brokenChains: new Array<string>() };
  for (const { id, name } of await to.selectFrom("projects").select(["id", "name"]).orderBy("seq").execute()) {
    const scope = { view: "project", id, projectId: id } as const;
    const { events, problem } = await verifyChain(to, scope);
    result.events += events;
    if (problem === null) continue;
    if ((await verifyChain(from, scope)).problem !== problem) throw misread(problem);
    result.brokenChains.push(`project ${name}: ${problem}`);
  }
  return result;
}

/** The rows arrive in one transaction, and the home changes over last, so it can be stopped anywhere and run again. */
export async function moveToPostgres(home: Home, url: string): Promise<Moved> {
  await using postgres = await connectTo(url);
  await using held = new AsyncDisposableStack();
  // From a copy, since the file may lack this version's migrations, and must stay as it is.
  const copy = held.adopt(`${home.database}.moving`, removeDatabase);
  await copyDatabase(home.database, copy);
  const { db: sqlite } = held.use(await openStore(copy));

  const filled = await postgres.transaction().execute((to) => fill(sqlite, to, describePostgres(url)));
  const checked = await checkChains(sqlite, postgres);
  // Until its tables are sampled, PostgreSQL plans as if they were empty.
  await sql`analyze`.execute(postgres);
  await indexEvents(postgres);
  await rememberUrl(home, url);
  return { ...filled, ...checked };
}
