// Which database a home's state is in.
import { existsSync, readFileSync } from "node:fs";
import { Kysely, sql } from "kysely";
import { BerthError } from "../contract/errors.ts";
import { identifyHome } from "../core/backup/inventory.ts";
import { writeAtomically } from "../lib/atomic-file.ts";
import type { Home } from "../lib/home.ts";
import { describePostgres } from "../store/postgres/address.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import { openStore, type Store } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { appliedMigrations, copyDatabase } from "./database-file.ts";
import { connectTo, dumpPostgres, migrationsIn } from "./database-postgres.ts";

export function rememberedUrl(home: Home): string | undefined {
  return existsSync(home.databaseUrl) ? readFileSync(home.databaseUrl, "utf8").trim() : undefined;
}

/** So a start without the variable, as under sudo or systemd, does not fall back to a stale or empty SQLite. */
export async function rememberUrl(home: Home, url: string): Promise<void> {
  if (rememberedUrl(home) !== url) await writeAtomically(home.databaseUrl, `${url}\n`);
}

/** Undefined if the home is on SQLite. */
export function postgresUrlOf(home: Home): string | undefined {
  const url = process.env.BERTH_DATABASE_URL || rememberedUrl(home);
  if (url === undefined) return undefined;
  const name = describePostgres(url);
  if (existsSync(home.databaseUrl) || appliedMigrations(home.database).length === 0) return url;
  throw new BerthError("conflict", `BERTH_DATABASE_URL names ${name}, but this home's state is in ${home.database}`, {
    hint: "move it with `berth move-database`, or unset BERTH_DATABASE_URL",
  });
}

export async function migrationsOf(home: Home): Promise<string[]> {
  const url = postgresUrlOf(home);
  if (url === undefined) return appliedMigrations(home.database);
  await using db = await connectTo(url);
  return await migrationsIn(db);
}

/** Into a private SQLite file, as of one instant, while a server writes or not. */
export function copyHomeDatabase(home: Home, to: string): Promise<void> {
  const url = postgresUrlOf(home);
  return url === undefined ? copyDatabase(home.database, to) : dumpPostgres(url, to);
}

async function hasRows(home: Home, table: keyof Tables, madeBy: string): Promise<boolean> {
  if (!(await migrationsOf(home)).includes(madeBy)) return false;
  const url = postgresUrlOf(home);
  await using db = url ? await connectTo(url) : new Kysely<Tables>({ dialect: sqliteDialect(home.database) });
  return (await sql`select 1 from ${sql.id(table)} limit 1`.execute(db)).rows.length > 0;
}

export const hasSecrets = (home: Home): Promise<boolean> => hasRows(home, "secrets", "005-network");
export const isOfFleet = (home: Home): Promise<boolean> => hasRows(home, "hosts", "022-hosts");

/** A new password or address is welcome. A slip in the database's name would disown every machine. */
async function refuseEmptyReplacement(home: Home, url: string): Promise<void> {
  if ((rememberedUrl(home) ?? url) === url || (await migrationsOf(home)).length > 0) return;
  throw new BerthError("conflict", `${describePostgres(url)} is empty, and this home's state is in another database`, {
    hint: "correct or unset BERTH_DATABASE_URL; to start afresh, set BERTH_HOME to a new directory",
  });
}

/** Empty if no server has run on it. */
async function homeIdIn(url: string): Promise<string> {
  await using db = await connectTo(url);
  return (await migrationsIn(db)).length > 0 ? await identifyHome(db) : "";
}

/** One host takes every machine in its database for its own. It would fail those of another, and fetch their disks. */
export async function refuseAnothersDatabase(home: Home): Promise<void> {
  const [url, remembered] = [postgresUrlOf(home), rememberedUrl(home)];
  if (url === undefined) return;
  if (await isOfFleet(home)) {
    throw new BerthError("conflict", `${describePostgres(url)} is a fleet's, and this server is set up as one host`, {
      hint: "set NOMAD_ADDR, or `fleet` in config.yaml (see docs/placement.md), or give this home a database of its own",
    });
  }
  const found = url === remembered ? "" : await homeIdIn(url);
  if (found === "") return;
  // After a change of password or address, the old URL leads nowhere.
  const own = remembered === undefined ? "" : await homeIdIn(remembered).catch(() => found);
  if (own === found) return;
  throw new BerthError("conflict", `${describePostgres(url)} holds the state of another home`, {
    hint: `name a database of this home's own; if that home is gone for good, take over by writing the URL in ${home.databaseUrl}`,
  });
}

/** For a set-up, whose server may be started by systemd and not see the variable. */
export async function adoptGivenUrl(home: Home): Promise<void> {
  const url = postgresUrlOf(home);
  if (url === undefined) return;
  await refuseEmptyReplacement(home, url);
  await refuseAnothersDatabase(home);
  await rememberUrl(home, url);
}

export async function openHomeStore(home: Home): Promise<Store> {
  const url = postgresUrlOf(home);
  if (url) await refuseEmptyReplacement(home, url);
  await using opening = new AsyncDisposableStack();
  const store = opening.use(await openStore(url ?? home.database));
  if (url) await rememberUrl(home, url);
  // The programs that a server starts have no use for the password.
  delete process.env.BERTH_DATABASE_URL;
  opening.move();
  return store;
}
