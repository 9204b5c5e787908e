import { chmod, mkdir, readFile } from "node:fs/promises";
import { freemem, totalmem } from "node:os";
import { dirname, join } from "node:path";
import type { Logger } from "pino";
import { BerthError } from "../contract/errors.ts";
import { GiB } from "../contract/units.ts";
import type { Home } from "../lib/home.ts";
import { run } from "../lib/programs.ts";
import { openCommands } from "./commands/commands.ts";
import { openDiff } from "./diff/index.ts";
import { createWalker } from "./diff/walker/run.ts";
import { openEval } from "./eval/index.ts";
import { openExports } from "./exports/index.ts";
import { removeOldGuestTools } from "./guest/old-tools.ts";
import { findBun, installGuestTools, SFTP_SERVER } from "./guest/tools.ts";
import { hostImages } from "./images/index.ts";
import { BASE_IMAGE, openImages } from "./images/store.ts";
import type { Host } from "./interface/host.ts";
import type { UnclaimedDisks } from "./interface/storage.ts";
import { cgroupAt, findCgroupLayout } from "./linux/cgroups.ts";
import { bootsDirectory, homeCgroup } from "./machines/boot-record.ts";
import { openBoots } from "./machines/boots.ts";
import { type Network, openNetwork } from "./network/index.ts";
import { openObjects } from "./objects/index.ts";
import type { S3Settings } from "./objects/settings.ts";
import { openObserver } from "./observer/index.ts";
import { openPrograms } from "./observer/programs.ts";
import { openRebuild } from "./rebuild/index.ts";
import { installedTiers } from "./runtimes/index.ts";
import { removeUnusedVmFiles } from "./runtimes/microvm/shared-files.ts";
import { createUnfolder } from "./runtimes/microvm/unfold.ts";
import { openDisks } from "./storage/disks.ts";
import { openPool, type PoolSettings } from "./storage/pool.ts";
import { unclaimedDisks } from "./storage/unclaimed.ts";
import { openVolumes } from "./volumes/index.ts";

/** Machines inherit this process's hard limit, and cannot raise it. This one is systemd's default. */
async function raiseFileLimit(log: Logger): Promise<void> {
  const wanted = 524_288;
  const present = Number(/^Max open files +\S+ +(\d+)/m.exec(await readFile("/proc/self/limits", "utf8"))?.[1]);
  if (present >= wanted) return;
  await run("prlimit", [`--pid=${process.pid}`, `--nofile=${wanted}`]).catch(() =>
    log.info({ limit: present }, "the host does not allow a higher limit on open files; machines get this one"),
  );
}

/** This Linux host. It is never closed: its machines and its gateway outlive the process. */
export async function openLocalHost(options: {
  home: Home;
  log: Logger;
  pool: PoolSettings;
  s3?: S3Settings;
  allowPrivate: string[];
  watchPrograms: boolean;
  listeners: { host: string; port: number }[];
  /** The directory of the built guest.js and gateway.js. */
  programs: string;
  leaseUntil?: number;
}): Promise<Host & { network: Pick<Network, "openUntil">; unclaimed: UnclaimedDisks }> {
  const { home, log, programs } = options;

  await raiseFileLimit(log);
  const pool = await openPool({ home, settings: options.pool });
  const images = openImages(pool.root);
  await images.clearLeftovers();
  const base = await images.find(BASE_IMAGE);
  if (!base) throw new BerthError("not_found", `${home.root} has no base image yet`, { hint: "sudo berth setup" });
  const tools = await installGuestTools({
    directory: home.guestTools,
    bundle: join(programs, "guest.js"),
    client: join(programs, "inside.js"),
    desktop: join(programs, "desktop.js"),
    bun: findBun(),
    baseRoot: images.rootOf(base.digest),
  });

  // runc passes through these as a machine's root.
  for (const directory of [dirname(home.run), home.run, bootsDirectory(home)]) {
    await mkdir(directory, { recursive: true });
    await chmod(directory, 0o711);
  }

  const cgroups = await findCgroupLayout();
  const allMachines = cgroupAt(cgroups, homeCgroup(home));
  await allMachines.create();
  // Memory is overcommitted. When it runs out, a machine's process is killed and not one of the host's.
  const memory = totalmem() - Math.min(GiB, Math.round(totalmem() / 8));
  await allMachines.limitMemory(memory);
  const cores = await allMachines.cores();

  await removeOldGuestTools(home, pool.root, tools);

  const network = await openNetwork({
    home,
    log,
    gatewayProgram: join(programs, "gateway.js"),
    allowPrivate: options.allowPrivate,
    listeners: options.listeners,
    leaseUntil: options.leaseUntil,
    baseImage: images.rootOf(base.digest),
  });
  const started = openPrograms({ home, log, cgroups, enabled: options.watchPrograms });
  const { volumes, mounts } = await openVolumes({ home, log, pool, network, cgroups }, cores);
  const boots = await openBoots({ home, log, pool, images, network, mounts, programs: started, cgroups, tools }, cores);
  const storage = await openDisks({
    pool,
    log,
    home,
    writerOf: (machineId) => boots.find(machineId),
    removeUnused: () => removeUnusedVmFiles(home, pool.root),
  });
  const walker = createWalker(join(programs, "walker.js"));
  const readers = { pool, images, walker, unfolder: createUnfolder({ pool, walker, log }) };

  return {
    async capacity() {
      const [{ room }, tiers] = await Promise.all([pool.space(), installedTiers(home)]);
      return { cpus: cores.length, memory, memoryAvailable: freemem(), diskRoom: room, tiers };
    },
    images: hostImages({ home, pool, images, walker, programs, hostsOwn: base.digest }),
    storage,
    unclaimed: unclaimedDisks(pool),
    volumes,
    machines: boots,
    sftpServer: SFTP_SERVER,
    rebuild: openRebuild(readers),
    diff: openDiff(readers),
    observer: await openObserver({ home, pool, images, programs: started, walker: join(programs, "walker.js") }),
    exports: openExports({ pool, images, walker }),
    objects: openObjects({ pool, images, s3: options.s3, porter: join(programs, "porter.js") }),
    eval: await openEval({ home, log, network, cgroups }, { programs, cores }),
    network,
    commands: openCommands({ boots, logs: home.commandLogs, log }),
  };
}
