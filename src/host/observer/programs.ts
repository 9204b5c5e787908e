// The programs that start from a container's root file system. The kernel tells the host, so a guest cannot prevent it.
import { type FileHandle, open, readFile, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import { TIERS } from "../../contract/tiers.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import type { BootSpec } from "../interface/machines.ts";
import type { HostObserver, ProgramReport } from "../interface/observer.ts";
import type { CgroupLayout } from "../linux/cgroups.ts";
import { type ExecWatch, openExecWatch } from "../linux/fanotify.ts";
import { bootPaths } from "../machines/boot-record.ts";

const READ_EVERY_MS = 100;
const PATHS_LISTED = 100;
/** Reading costs the server time, so a machine that starts more in a second is not watched for a while. */
const FLOOD = { perSecond: 5000, pauseMs: 30_000 };
const OVERLAY = 0x794c7630;
const O_PATH = 0o10000000;
/** The loader is opened with every program, and systemd starts its own parts at every boot. */
const NOISE = /^(\/usr)?\/lib(64)?\/(systemd\/|(.*\/)?ld(-linux|-musl)?[\w.-]*\.so[.\d]*$)/;

type Gathered = Omit<ProgramReport, "programs"> & { paths: Map<string, number> };

interface Watched {
  machineId: string;
  device: number;
  /** It keeps the file system mounted, so that its device's number is not given to another. */
  root: FileHandle;
  second: { began: number; count: number };
  marked: boolean;
  resumption?: NodeJS.Timeout;
}

export interface Programs extends Pick<HostObserver, "reporting" | "takePrograms"> {
  /** Call it once the boot runs. What it cannot watch, it reports as missed. */
  watch(boot: Pick<BootSpec, "machineId" | "isolation">, options: { adopted: boolean }): Promise<void>;
  /** Call it before the boot is killed. */
  unwatch(machineId: string): Promise<void>;
}

/** The root directory of a container's first process, before or after it becomes systemd. */
async function openRoot(cgroup: string): Promise<FileHandle> {
  for (const group of ["guest", "guest/init.scope", "guest"]) {
    const pids = (await unless("ENOENT", readFile(join(cgroup, group, "cgroup.procs"), "utf8"))) ?? "";
    for (const pid of pids.split("\n", 64).filter(Boolean)) {
      const status = await unless(["ENOENT", "ESRCH"], readFile(`/proc/${pid}/status`, "utf8"));
      if (/^NSpid:.*\t1$/m.test(status ?? "")) return open(`/proc/${pid}/root`, O_PATH);
    }
  }
  throw new Error("its first process was not found");
}

export function openPrograms(options: { home: Home; log: Logger; cgroups: CgroupLayout; enabled: boolean }): Programs {
  const { home, log, cgroups } = options;
  const byDevice = new Map<number, Watched>();
  const reports = new Map<string, Gathered>();
  let kernel: ExecWatch | undefined;
  let timer: NodeJS.Timeout | undefined;
  let emptyAt = Date.now();

  function reportOf(machineId: string) {
    const report: Gathered = reports.get(machineId) ?? { from: emptyAt, to: 0, count: 0, missed: [], paths: new Map() };
    reports.set(machineId, report);
    return Object.assign(report, { to: Date.now() });
  }

  function miss(machineId: string, reason: string): void {
    const { missed } = reportOf(machineId);
    if (!missed.includes(reason)) missed.push(reason);
  }

  function giveUp(machineId: string, err: unknown): void {
    log.warn({ err, machine: machineId }, "cannot watch a machine's programs");
    miss(machineId, "this boot cannot be watched; the server's log says why");
  }

  function note(watched: Watched, path: string): void {
    if (!NOISE.test(path)) {
      const report = reportOf(watched.machineId);
      const before = report.paths.get(path);
      if (before || report.paths.size < PATHS_LISTED) report.paths.set(path, (before ?? 0) + 1);
      report.count++;
    }
    if (performance.now() - watched.second.began > 1000) watched.second = { began: performance.now(), count: 0 };
    if (++watched.second.count <= FLOOD.perSecond || !watched.marked) return;
    watched.marked = false;
    kernel?.remove(watched.root.fd);
    miss(watched.machineId, `they started too fast, so none was watched for ${FLOOD.pauseMs / 1000} seconds`);
    watched.resumption = setTimeout(() => {
      try {
        kernel?.add(watched.root.fd);
        watched.marked = true;
      } catch (err) {
        giveUp(watched.machineId, err);
      }
    }, FLOOD.pauseMs).unref();
  }

  /** Reads until nothing is waiting. That comes, since a machine that floods is no longer watched. */
  async function drain(): Promise<void> {
    for (;;) {
      const askedAt = Date.now();
      const { openings = [], more = false } = kernel?.take() ?? {};
      for (const opening of openings) {
        if (opening === "lost")
          for (const { machineId } of byDevice.values())
            miss(machineId, "the host could not tell what one of them was");
        else {
          const watched = byDevice.get(opening.device);
          if (watched) note(watched, opening.path);
        }
      }
      if (!more) {
        emptyAt = askedAt;
        return;
      }
      await new Promise(setImmediate);
    }
  }

  async function attach(machineId: string): Promise<void> {
    await using held = new AsyncDisposableStack();
    const root = held.use(await openRoot(join(cgroups.unified, bootPaths(home, machineId).cgroup)));
    const [{ dev: device }, { type }, ...hosts] = await Promise.all([
      root.stat(),
      statfs(`/proc/self/fd/${root.fd}`),
      ...[home.guestTools, home.run].map((path) => stat(path)),
    ]);
    // A guest can change its root to one of the host's mounts, whose programs are none of its business.
    if (type !== OVERLAY || byDevice.has(device) || hosts.some(({ dev }) => dev === device))
      throw new Error("its root is not its own file system");
    kernel ??= openExecWatch();
    kernel.add(root.fd);
    held.move();
    byDevice.set(device, { machineId, device, root, marked: true, second: { began: 0, count: 0 } });
    if (timer) return;
    emptyAt = Date.now();
    const warn = (err: unknown): void => log.warn({ err }, "cannot read which programs started");
    timer = setInterval(() => void drain().catch(warn), READ_EVERY_MS).unref();
  }

  return {
    async watch({ machineId, isolation }, { adopted }) {
      if (!options.enabled || !TIERS[isolation].programs) return;
      if (adopted) miss(machineId, "the server was away");
      await attach(machineId).catch((err: unknown) => giveUp(machineId, err));
    },
    async unwatch(machineId) {
      const watched = byDevice.values().find((each) => each.machineId === machineId);
      if (!watched) return;
      await using _root = watched.root;
      try {
        if (watched.marked) kernel?.remove(watched.root.fd);
        watched.marked = false;
        clearTimeout(watched.resumption);
        // An event that is waiting would keep the disk mounted.
        await drain();
      } finally {
        byDevice.delete(watched.device);
        if (byDevice.size === 0) {
          clearInterval(timer);
          timer = undefined;
        }
      }
    },
    reporting: async () => [...reports.keys()],
    async takePrograms(machineId) {
      await drain();
      const found = reports.get(machineId);
      if (!found) return undefined;
      reports.delete(machineId);
      const { paths, ...report } = found;
      return { ...report, programs: Array.from(paths, ([path, count]) => ({ path, count })) };
    },
  };
}
