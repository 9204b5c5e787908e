// The server as a process: finding it, starting it through systemd or in the background, and stopping it.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { open, readFile, readlink, realpath, stat } from "node:fs/promises";
import { get } from "node:http";
import { join, resolve } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { DEFAULT_HOME, type Home } from "../../lib/home.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { inClone } from "./installation.ts";
import { ensureProgram, programPaths } from "./installed-program.ts";
import { environmentFile, installedUnits, systemctl, unitPath, unitProperty } from "./systemd.ts";
import { unitNames } from "./unit-files.ts";

/** Long, since a server that fails also exits, which is noticed at once. */
const START_MS = 300_000;
const STOP_MS = 120_000;
const GONE = ["ENOENT", "ESRCH"];

export const serverProgram = (): string => inClone("dist/server.js");
export const hostProgram = (): string => inClone("dist/host.js");

/** A pid file outlives a crash or a reboot, and its number may be another program's by then. */
async function servesHome(pid: number, home: Home): Promise<boolean> {
  const list = async (name: string) =>
    (await unless(GONE, readFile(`/proc/${pid}/${name}`, "utf8")))?.split("\0") ?? [];
  if (!(await list("cmdline")).some((word) => /(^|\/)(dist\/(server|host)\.js|src\/server\/main\.ts)$/.test(word)))
    return false;
  const named = (await list("environ")).find((entry) => entry.startsWith("BERTH_HOME="))?.slice("BERTH_HOME=".length);
  const directory = (await unless(GONE, readlink(`/proc/${pid}/cwd`))) ?? "/";
  return (await unless("ENOENT", realpath(resolve(directory, named || DEFAULT_HOME)))) === (await realpath(home.root));
}

/** The pid of this home's server, if it runs. */
export async function findServer(home: Home): Promise<number | undefined> {
  const pid = Number(await unless("ENOENT", readFile(home.pidFile, "utf8")));
  return Number.isInteger(pid) && pid > 0 && (await servesHome(pid, home)) ? pid : undefined;
}

export function isHealthy(home: Home): Promise<boolean> {
  return new Promise((answer) => {
    const options = { socketPath: home.socket, path: "/healthz", agent: false, signal: AbortSignal.timeout(5000) };
    get(options, (response) => answer(response.resume().statusCode === 200)).on("error", () => answer(false));
  });
}

/** Whether the settings have changed since the running server started. */
export async function isOutdated(home: Home): Promise<boolean> {
  const changed = async (path: string) => (await unless("ENOENT", stat(path)))?.mtimeMs ?? 0;
  const sources = [home.config, environmentFile(home), unitPath(unitNames(home).server)];
  return Math.max(...(await Promise.all(sources.map(changed)))) > (await changed(home.pidFile));
}

/** Each way to start the server returns a check of whether it has ended. */
type Ended = () => Promise<boolean>;

/** It is in a session of its own, so it outlives this terminal. */
function startInBackground(home: Home, log: number): Ended {
  const { node, programs } = programPaths(home);
  const server = spawn(node, [join(programs, "server.js")], {
    cwd: "/",
    detached: true,
    stdio: ["ignore", log, log],
    env: { ...process.env, BERTH_HOME: home.root },
  });
  server.unref();
  return async () => server.exitCode !== null || server.signalCode !== null;
}

async function startUnit(unit: string): Promise<Ended> {
  await systemctl("start", unit);
  const pid = Number(await unitProperty(unit, "MainPID"));
  return async () => pid === 0 || !existsSync(`/proc/${pid}`);
}

/** Through systemd if the home has its units, else in the background. Resolves once the server answers. */
export async function startServer(home: Home): Promise<void> {
  await ensureProgram(home);
  await using log = await open(home.serverLog, "a", 0o600);
  const logStart = (await log.stat()).size;
  const units = await installedUnits(home);
  const hasEnded = units ? await startUnit(units.server) : startInBackground(home, log.fd);
  const settled = await eventually(async () => (await hasEnded()) || isHealthy(home), START_MS);
  const ended = await hasEnded();
  if (settled && !ended) return;
  // systemd would go on trying, behind the back of whoever mends the cause.
  if (ended && units) await systemctl("stop", units.server);

  const said = (await readFile(home.serverLog)).subarray(logStart).toString().trim().split("\n");
  const what = ended ? "the server cannot start" : `the server has not answered in ${START_MS / 1000}s`;
  const fatal = said.map(readFatal).findLast(Boolean);
  throw new BerthError("unavailable", `${what}: ${fatal?.err?.message ?? fatal?.msg ?? said.slice(-10).join("\n")}`, {
    hint: fatal?.hint ?? `read ${home.serverLog}, and run \`sudo berth doctor\``,
  });
}

const Fatal = z.object({
  level: z.literal("fatal"),
  msg: z.string(),
  hint: z.string().optional(),
  err: z.object({ message: z.string() }).optional(),
});

function readFatal(line: string): z.output<typeof Fatal> | undefined {
  try {
    return Fatal.safeParse(JSON.parse(line)).data;
  } catch {
    // When Node itself fails, it writes plain text.
    return undefined;
  }
}

/** Stops the server if it runs, and starts the present build. Machines, their commands and the gateway carry on. */
export async function restartServer(home: Home): Promise<void> {
  await stopServerAlone(home);
  await startServer(home);
}

/** Stops the server if it runs, and leaves the machines running. systemd does not start it again by itself. */
export async function stopServerAlone(home: Home): Promise<void> {
  const units = await installedUnits(home);
  if (units) await systemctl("stop", units.server);
  // One that `berth serve` started is not the unit's.
  const pid = await findServer(home);
  if (pid !== undefined) await stopServer(home, pid, "keep");
}

/** Asks the server to exit, with or without its machines. False if it did not in time, and had to be killed. */
export async function stopServer(home: Home, pid: number, machines: "keep" | "shut down"): Promise<boolean> {
  const send = (signal: NodeJS.Signals) => {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if (!isErrno(error, "ESRCH")) throw error;
    }
  };
  const ended = async () => !(await servesHome(pid, home));
  send(machines === "keep" ? "SIGTERM" : "SIGUSR2");
  if (await eventually(ended, STOP_MS)) return true;
  send("SIGKILL");
  await eventually(ended, 10_000);
  return false;
}
