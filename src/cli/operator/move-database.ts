import { BerthError } from "../../contract/errors.ts";
import { tryLockFile } from "../../host/linux/file-lock.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { rememberedUrl } from "../../server/database.ts";
import { appliedMigrations } from "../../server/database-file.ts";
import { refuseUnfinishedRestore } from "../../server/home-check.ts";
import { moveToPostgres } from "../../server/move-database.ts";
import { describePostgres } from "../../store/postgres/address.ts";
import { note, step, warning } from "../text/steps.ts";
import { lockHome } from "./home-directory.ts";
import { commandName } from "./installation.ts";
import { requireRoot } from "./privilege.ts";

/** The caller holds the home's lock. */
export async function moveHome(home: Home, url: string): Promise<void> {
  // The server's own lock, so that none starts meanwhile either.
  await using stopped = await tryLockFile(home.pidFile);
  if (!stopped) {
    throw new BerthError("in_use", `a server is running for ${home.root}, and what it writes would be left behind`, {
      hint: "stop it (machines keep running) or run `sudo berth down`, and run this again",
    });
  }
  step(`Copying ${home.database} to ${describePostgres(url)}`);
  const { rows, tables, events, brokenChains } = await moveToPostgres(home, url);
  process.stdout.write(`Moved and compared ${rows} rows of ${tables} tables, and verified ${events} events.\n`);
  for (const problem of brokenChains) warning(`a timeline was already broken, in ${problem}`);
  note(`The home now uses the URL in ${home.databaseUrl}. ${home.database} is as it was, and is no longer read`);
}

export async function moveDatabase(): Promise<void> {
  requireRoot("move-database");
  const [home, url] = [homeAt(), process.env.BERTH_DATABASE_URL];
  if (!url) {
    throw new BerthError("invalid_argument", "BERTH_DATABASE_URL is not set", {
      hint: "set it to an empty PostgreSQL database, and run `sudo --preserve-env=BERTH_DATABASE_URL berth move-database`",
    });
  }
  const name = describePostgres(url);
  refuseUnfinishedRestore(home);
  const remembered = rememberedUrl(home);
  if (remembered === url) return step(`${home.root} is already on ${name}`);
  if (remembered !== undefined) {
    throw new BerthError("conflict", `${home.root} is on ${describePostgres(remembered)}, and no longer on SQLite`, {
      hint: `copy that database with pg_dump, and put the new URL in ${home.databaseUrl}`,
    });
  }
  if (appliedMigrations(home.database).length === 0) {
    throw new BerthError("not_found", `there is nothing to move: no server has run in ${home.root}`, {
      hint: "set BERTH_HOME to the home; a new one needs only BERTH_DATABASE_URL at its first start",
    });
  }
  await using _lock = await lockHome(home);
  await moveHome(home, url);
  note(`Start the server with: sudo ${await commandName()} quickstart`);
}
