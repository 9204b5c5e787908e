// What `berth serve` and `berth host` both need in order to be a process.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { pino } from "pino";
import { BerthError } from "../contract/errors.ts";
import { tryLockFile } from "../host/linux/file-lock.ts";
import type { Home } from "../lib/home.ts";
import { refuseOthersHome } from "./home-role.ts";

const destination = pino.destination({ fd: 2, sync: true });
// A full disk under the log must not end the process, and there is nowhere left to say so.
destination.on("error", () => undefined);
export const log = pino(
  { base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (level) => ({ level }) } },
  destination,
);

/** The lock on the pid file is what says that a home has a server, or a host. */
export async function claim(home: Home, command: "serve" | "host"): Promise<AsyncDisposable> {
  if (process.getuid?.() !== 0)
    throw new BerthError("forbidden", "the server must run as root", { hint: `sudo berth ${command}` });
  if (!existsSync(home.root))
    throw new BerthError("not_found", `${home.root} is not set up`, { hint: "sudo berth setup" });
  refuseOthersHome(home, command);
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

/** Runs `main`, which is given the first signal to stop, and exits when it ends. */
export async function runProcess(what: string, main: (stopped: Promise<string>) => Promise<void>): Promise<never> {
  // One request's stray failure must not take down the rest.
  process.on("unhandledRejection", (err) => log.error({ err }, "unhandled rejection"));
  process.umask(0o022);
  const signals = ["SIGTERM", "SIGINT", "SIGUSR2"];
  try {
    await main(Promise.race(signals.map((signal) => once(process, signal).then(() => signal))));
    process.exit(0);
  } catch (err) {
    if (err instanceof BerthError) log.fatal({ code: err.code, hint: err.hint }, err.message);
    else log.fatal({ err }, `the ${what} cannot start`);
    process.exit(1);
  }
}
