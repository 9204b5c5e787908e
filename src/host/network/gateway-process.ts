import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, open, readFile, rm, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { unusedId } from "../linux/unused-id.ts";
import type { NetworkLayout } from "./layout.ts";

const START_DEADLINE_MS = 120_000;

/** By which a service manager finds and limits a service's processes: v2, and on a hybrid host systemd's and Nomad's. */
const hierarchies = () =>
  ["", "unified", "systemd", "freezer", "memory", "cpu"]
    .map((name) => join("/sys/fs/cgroup", name))
    .filter((root) => existsSync(join(root, "cgroup.procs")));

/** Starts a gateway that outlives this process, and resolves once it listens. */
export async function startGateway(options: { layout: NetworkLayout; program: string; log: Logger }): Promise<void> {
  const { layout, program, log } = options;
  await Promise.all([layout.control, layout.handover].map((path) => rm(path, { force: true })));
  // The gateway cannot enter the home, so it gets its two files open.
  await using logFile = await open(layout.log, "a", 0o600);
  await using standIns = await open(layout.standIns, "a+", 0o600);
  const args = [program, layout.control, layout.handover, String(await unusedId("gateway"))];
  // Set before Node starts, no_new_privs holds for all of its threads.
  const child = spawn("setpriv", ["--no-new-privs", process.execPath, ...args], {
    detached: true,
    cwd: "/",
    // Nothing of the server's environment. Look-ups run on the thread pool, and a slow one must not hold up the rest.
    env: { PATH: process.env.PATH, UV_THREADPOOL_SIZE: "64" },
    stdio: ["ignore", "pipe", logFile.fd, standIns.fd],
  });
  const ready = new Promise<Error | undefined>((resolve) => {
    const failed = (why: string) => resolve(new Error(`the gateway did not start (${why}): see ${layout.log}`));
    child.stdout?.once("data", () => resolve(undefined));
    child.once("error", (error) => failed(error.message));
    child.once("exit", (code, signal) => failed(signal ?? `exit ${code}`));
    setTimeout(failed, START_DEADLINE_MS, "timed out").unref();
  });
  if (child.pid !== undefined) {
    await writeFile(layout.pidFile, String(child.pid));
    await leaveCgroup(layout, child.pid).catch((err: unknown) => {
      log.warn({ err }, "the gateway stays in the server's cgroup, so a service manager will stop it with the server");
    });
  }
  const failure = await ready;
  child.stdout?.destroy();
  child.unref();
  if (failure) {
    child.kill("SIGKILL");
    throw failure;
  }
}

async function leaveCgroup(layout: NetworkLayout, pid: number): Promise<void> {
  for (const root of hierarchies()) {
    await mkdir(join(root, layout.cgroup), { recursive: true });
    await writeFile(join(root, layout.cgroup, "cgroup.procs"), String(pid));
  }
}

/** A file that vanishes with its process, or was never written, reads as empty. */
const readOrEmpty = (path: string) => readFile(path, "utf8").catch(() => "");

/** Kills this home's gateway, and returns its process id if one ran. */
export async function killGateway(layout: NetworkLayout): Promise<number | undefined> {
  const pid = Number(await readOrEmpty(layout.pidFile));
  // The number may since have gone to another process.
  const isGateway = pid > 1 && (await readOrEmpty(`/proc/${pid}/cmdline`)).split("\0").includes(layout.control);
  if (isGateway) process.kill(pid, "SIGKILL");
  return isGateway ? pid : undefined;
}

/** Ends this home's gateway, if one runs, and waits until its sockets are closed. */
export async function stopGateway(layout: NetworkLayout): Promise<void> {
  const pid = await killGateway(layout);
  for (let waited = 0; waited < 5000; waited += 10) {
    const members = await Promise.all(hierarchies().map((root) => readOrEmpty(join(root, layout.cgroup, "tasks"))));
    const events = await Promise.all(
      hierarchies().map((root) => readOrEmpty(join(root, layout.cgroup, "cgroup.events"))),
    );
    const threads = pid ? /^Threads:\s+(\d+)/m.exec(await readOrEmpty(`/proc/${pid}/status`))?.[1] : undefined;
    if (members.join("") === "" && !events.join("").includes("populated 1") && Number(threads ?? 0) <= 1) break;
    await sleep(10);
  }
  await rm(layout.pidFile, { force: true });
  const cgroups = hierarchies().map((root) => join(root, layout.cgroup));
  await Promise.all(cgroups.filter(existsSync).map((path) => rmdir(path)));
}
