import { existsSync } from "node:fs";
import { readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { VERSION } from "../../contract/version.ts";
import { networkLayout } from "../../host/network/layout.ts";
import { isHostsHome } from "../../host/remote/identity.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { readConfig } from "../../server/config.ts";
import { copyHomeDatabase, migrationsOf, postgresUrlOf } from "../../server/database.ts";
import { appliedMigrations, copyDatabase, removeDatabase } from "../../server/database-file.ts";
import { rehearseOnPostgres } from "../../server/database-postgres.ts";
import { checkHome } from "../../server/home-check.ts";
import { openStore } from "../../store/store.ts";
import { note, step, warning } from "../text/steps.ts";
import { classifyHome, lockHome, notAHome } from "./home-directory.ts";
import { commandName } from "./installation.ts";
import { currentVersion, programPaths, removeOtherVersions, stageBuild, useVersion } from "./installed-program.ts";
import { buildAndRun, STILL_OLD } from "./rebuild.ts";
import { findServer, startServer, stopServerAlone } from "./server-process.ts";

const commandLine = async (pid: number | undefined): Promise<string[]> =>
  (await unless(["ENOENT", "ESRCH"], readFile(`/proc/${pid}/cmdline`, "utf8")))?.split("\0").filter(Boolean) ?? [];

/** The old build makes the new one, and then becomes it: only the new one knows its migrations. */
/** Whatever started `berth host` must be what starts it again. */
async function refuseRunningHost(home: Home): Promise<void> {
  if (!isHostsHome(home) || (await findServer(home)) === undefined) return;
  throw new BerthError("conflict", "`berth host` is running in this home, and an upgrade cannot restart it", {
    hint: "stop it (machines keep running), run this again, and start it",
  });
}

export async function upgradeHome(options: { built?: boolean }): Promise<void> {
  const home = homeAt();
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused")
    throw new BerthError("not_found", `${home.root} has not been set up`, { hint: "sudo ./berth quickstart" });
  await using _lock = await lockHome(home);
  await refuseRunningHost(home);
  if (options.built) {
    if (!(await switchToBuild(home))) step(`${home.root} already has this build of Berth ${VERSION}`);
    if ((await findServer(home)) === undefined)
      note(`No server is running. Start it with: sudo ${await commandName()} quickstart`);
    return;
  }

  const [, program, ...flags] = await commandLine(await findServer(home));
  if (flags.length > 0) {
    throw new BerthError("conflict", "the running server was given flags, which a restart would lose", {
      hint: `put them in ${home.config}, stop that server (machines keep running), and run this again`,
    });
  }
  // `berth serve` runs straight from the clone, whose build is about to be replaced.
  const fromClone = program !== undefined && !program.startsWith(`${home.root}/`);
  if (fromClone || !(await currentVersion(home))) await useVersion(home, await stageBuild(home));

  buildAndRun("upgrade", "--built");
}

async function migrate(database: string): Promise<void> {
  await using _store = await openStore(database);
}

/** On a copy, or in a transaction that is taken back, while the old server runs on. */
async function rehearse(home: Home): Promise<void> {
  await using held = new AsyncDisposableStack();
  const copy = held.adopt(`${home.database}.rehearsal`, removeDatabase);
  const url = postgresUrlOf(home);
  if (url === undefined) await copyDatabase(home.database, copy);
  await (url === undefined ? migrate(copy) : rehearseOnPostgres(url)).catch((cause: unknown) => {
    if (hasCode(cause, "unavailable")) throw cause;
    throw new BerthError("internal", `a migration failed in a trial run: ${messageOf(cause)}`, {
      hint: `nothing was changed, and ${STILL_OLD}; please report this`,
      cause,
    });
  });
}

/** The server starts another gateway whenever one dies, from its own version. */
async function replaceGateway(home: Home, before: string, after: string): Promise<void> {
  const programOf = (version: string) => join(programPaths(home, version).programs, "gateway.js");
  const unchanged = (await readFile(programOf(before))).equals(await readFile(programOf(after)));
  const layout = networkLayout(home);
  const running = async () => Number(await unless("ENOENT", readFile(layout.pidFile, "utf8")));
  const pid = await running();
  const words = await commandLine(pid);
  if (unchanged || !words.includes(layout.control) || words.includes(programOf(after))) return;
  step("Restarting the gateway, whose program has changed. Connections that machines have open are closed");
  process.kill(pid, "SIGKILL");
  const replaced = async () => (await commandLine(await running())).includes(programOf(after));
  if (!(await eventually(replaced, 30_000))) warning(`the gateway has not come back: see ${layout.log}`);
}

async function goBack(home: Home, old: { version: string; copy: string; migrations: string[] }): Promise<void> {
  await stopServerAlone(home);
  // Where the tables did not change, what the new server wrote is kept.
  if (postgresUrlOf(home) === undefined && appliedMigrations(home.database).length !== old.migrations.length) {
    for (const suffix of ["-wal", "-shm"]) await rm(home.database + suffix, { force: true });
    await (old.migrations.length > 0 ? rename(old.copy, home.database) : rm(home.database));
  }
  await useVersion(home, old.version);
}

/** Ctrl-C, or an SSH session that drops, must not leave the home between two servers. */
function ignoreInterrupts(): Disposable {
  const held = new DisposableStack();
  const ignore = (): void => undefined;
  for (const signal of ["SIGINT", "SIGHUP"] as const) {
    process.on(signal, ignore);
    held.defer(() => process.off(signal, ignore));
  }
  return held;
}

/**
 * Makes the clone's build the home's program, or leaves the old one working. False if it already was. The caller holds
 * the home's lock.
 */
export async function switchToBuild(home: Home): Promise<boolean> {
  await checkHome(home);
  await readConfig(home);
  const [before, after] = [await currentVersion(home), await stageBuild(home)];
  if (before === undefined) await useVersion(home, after);
  if (before === undefined || before === after) return false;

  const wasRunning = (await findServer(home)) !== undefined;
  const old = {
    version: before,
    copy: `${home.database}.before-upgrade`,
    migrations: await migrationsOf(home),
  };
  const url = postgresUrlOf(home);
  const hasDatabase = url !== undefined || existsSync(home.database);
  if (hasDatabase) await rehearse(home);
  using _uninterrupted = ignoreInterrupts();
  if (wasRunning) step("Restarting the server. Machines and their commands keep running");
  await stopServerAlone(home);
  try {
    if (hasDatabase) await copyHomeDatabase(home, old.copy);
    // First: after a crash here, the new server migrates the old database, while the old one would refuse the new.
    await useVersion(home, after);
    await migrate(url ?? home.database);
    if (wasRunning) await startServer(home);
  } catch (cause) {
    // Other servers may have written to PostgreSQL since, so it is never put back unasked.
    if (url !== undefined && (await migrationsOf(home)).length !== old.migrations.length) {
      throw new BerthError("unavailable", `PostgreSQL is migrated, but the new server failed: ${messageOf(cause)}`, {
        hint: `mend that and run \`sudo berth quickstart\`, or go back from ${old.copy} as docs/postgresql.md says`,
        cause,
      });
    }
    warning(`${messageOf(cause)}; going back`);
    await goBack(home, old);
    if (wasRunning) await startServer(home);
    throw new BerthError("unavailable", `the upgrade failed, and ${STILL_OLD}: ${messageOf(cause)}`, {
      hint: cause instanceof BerthError ? cause.hint : `read ${home.serverLog}`,
      cause,
    });
  }
  await replaceGateway(home, before, after);
  await removeOtherVersions(home);
  step(`Upgraded to Berth ${VERSION}, build ${after}`);
  if (hasDatabase) note(`The database from before is ${old.copy}`);
  if (wasRunning) note("A running machine keeps its agent until it next starts");
  return true;
}
