// Which database a home's state is in.
import { existsSync, readFileSync } from "node:fs";
import { BerthError } from "../contract/errors.ts";
import { writeAtomically } from "../lib/atomic-file.ts";
import type { Home } from "../lib/home.ts";
import { describePostgres } from "../store/postgres/address.ts";
import { openStore, type Store } from "../store/store.ts";
import { appliedMigrations } from "./database-file.ts";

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
    hint: "move it with `sudo -E berth move-database`, or unset BERTH_DATABASE_URL",
  });
}

export async function openHomeStore(home: Home): Promise<Store> {
  const url = postgresUrlOf(home);
  await using opening = new AsyncDisposableStack();
  const store = opening.use(await openStore(url ?? home.database));
  if (url) await rememberUrl(home, url);
  opening.move();
  return store;
}
