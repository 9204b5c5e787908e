// The server process. SIGTERM and SIGINT leave machines running; SIGUSR2 shuts them down first.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { pino } from "pino";
import { BerthError } from "../contract/errors.ts";
import { VERSION } from "../contract/version.ts";
import { createCore } from "../core/core.ts";
import { shutDownMachines } from "../core/machines/recover.ts";
import { startUpkeep } from "../core/upkeep.ts";
import { vaultAt } from "../core/vault/key.ts";
import { tryLockFile } from "../host/linux/file-lock.ts";
import { openLocalHost } from "../host/local-host.ts";
import { type Home, homeAt } from "../lib/home.ts";
import { readConfig } from "./config.ts";
import { openHomeStore } from "./database.ts";
import { openDiskGuard } from "./disk-guard.ts";
import { openDoors } from "./doors.ts";
import { ensureFirstKey } from "./first-key.ts";
import { readFlags } from "./flags.ts";
import { checkHome } from "./home-check.ts";

const destination = pino.destination({ fd: 2, sync: true });
// A full disk under the log must not end the server, and there is nowhere left to say so.
destination.on("error", () => undefined);
const log = pino(
  { base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
  destination,
);

/** The lock on the pid file is what says that a home has a server. */
async function claim(home: Home): Promise<AsyncDisposable> {
  if (process.getuid?.() !== 0)
    throw new BerthError("forbidden", "the server must run as root", { hint: "sudo berth serve" });
  if (!existsSync(home.root))
    throw new BerthError("not_found", `${home.root} is not set up`, { hint: "sudo berth setup" });
  const lock = await tryLockFile(home.pidFile);
  if (!lock) {
    throw new BerthError("in_use", `a server is already running for ${home.root}`, {
      hint: "use that one, stop it with `sudo berth down`, or set BERTH_HOME to another directory",
    });
  }
  await lock.truncate(0);
  await lock.write(`${process.pid}\n`, 0);
  return lock;
}

async function serve(): Promise<void> {
  const stopped = Promise.race(
    ["SIGTERM", "SIGINT", "SIGUSR2"].map((signal) => once(process, signal).then(() => signal)),
  );
  process.umask(0o022);
  const home = homeAt();
  await using _claim = await claim(home);
  const config = await readConfig(home, readFlags(process.argv.slice(2), process.env));
  log.level = config.logLevel;

  const guard = await openDiskGuard({ home, settings: config.pool, log });
  await checkHome(home);
  const store = await openHomeStore(home);
  const host = await openLocalHost({
    home,
    log,
    pool: config.pool,
    s3: config.s3,
    allowPrivate: config.allowPrivate,
    watchPrograms: config.timelineWatch.includes("programs"),
    listeners: [config.listen, config.sshListen, config.previewListen].filter((each) => each !== undefined),
    programs: import.meta.dirname,
  });
  const core = createCore({ store, host: guard.protect(host), log, settings: config, vault: vaultAt(home.vaultKey) });
  await ensureFirstKey(core, home.adminKey);
  const upkeep = await startUpkeep(core);
  const watching = guard.watch(core);
  const doors = await openDoors({ core, home, config });
  log.info({ version: VERSION, home: home.root, listen: config.listen }, "listening");

  const signal = await stopped;
  log.info({ signal }, "stopping");
  upkeep[Symbol.dispose]();
  watching[Symbol.dispose]();
  if (signal === "SIGUSR2") await shutDownMachines(core);
  doors[Symbol.dispose]();
  // Nothing else is unwound. Work under way is cut off as by a crash, which the next start is built to pick up.
  await store.flush();
}

// One request's stray failure must not take down the rest.
process.on("unhandledRejection", (err) => log.error({ err }, "unhandled rejection"));

try {
  await serve();
  process.exit(0);
} catch (err) {
  if (err instanceof BerthError) log.fatal({ code: err.code, hint: err.hint }, err.message);
  else log.fatal({ err }, "the server cannot start");
  process.exit(1);
}
