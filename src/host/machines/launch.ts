import { chmod, chown, lstat, mkdir, rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { MiB } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { allEnded } from "../../lib/waiting.ts";
import type { BootSpec, Resumption } from "../interface/machines.ts";
import { type CgroupLayout, cgroupAt } from "../linux/cgroups.ts";
import { leaseIdRange, releaseIdRange } from "../linux/id-ranges.ts";
import { detach } from "../linux/mounts.ts";
import { allowanceOf, runtimeOf } from "../runtimes/index.ts";
import { VM_DISK } from "../storage/disk-layout.ts";
import { accountOf, hasOwnDaemons } from "../storage/disks.ts";
import { closeSlots } from "../volumes/slots.ts";
import { type BootRecord, bootPaths, readBootRecord, writeBootRecord } from "./boot-record.ts";
import { objectionTo, type Stamp, savedStateOn } from "./saved-state.ts";
import type { Site } from "./site.ts";

/** A disk at its limit would mount read-only in silence, so a boot may go this far past it. */
const BOOT_ALLOWANCE = 16 * MiB;

/** Throws if saved state with this stamp cannot be loaded. */
async function toolsToResumeWith(
  home: Home,
  stamp: Stamp | undefined,
  wanted: Parameters<typeof objectionTo>[1],
): Promise<string> {
  if (!stamp) throw new Error("it is no longer on its disk, or an earlier start was cut off after it had used it");
  const objection = objectionTo(stamp, wanted);
  if (objection) throw new Error(objection);
  const tools = join(home.guestTools, stamp.tools);
  if (!(await unless("ENOENT", stat(tools)))) throw new Error("this host lacks the version of the agent that is in it");
  return tools;
}

/** Starts a machine's first process. If this fails, the caller runs `dismantle`. */
export async function launch(
  site: Site,
  spec: BootSpec,
  { cores, resume, signal }: { cores: number[]; resume?: Resumption | undefined; signal?: AbortSignal | undefined },
): Promise<BootRecord> {
  const { machineId, generation, isolation } = spec;
  const limits = allowanceOf(spec);
  const { directory, cgroup: cgroupPath } = bootPaths(site.home, machineId);
  const account = accountOf(site.pool, spec);
  const image = site.images.rootOf(spec.imageDigest);
  for (const [what, path] of Object.entries({ disk: account.disk, image })) {
    if (!(await unless("ENOENT", stat(path)))) throw new Error(`its ${what} is missing from the storage pool`);
  }
  if (isolation !== "microvm" && (await unless("ENOENT", lstat(join(account.disk, VM_DISK)))))
    throw new Error("its disk is a microVM's, and only that tier can start from it");
  if (resume && spec.mounts?.length) throw new Error("a machine with mounts cannot carry on from saved memory");
  const runtime = runtimeOf(isolation);
  const { home } = site;
  const installed = await runtime.installed(home);
  if (!installed) throw new Error(`its tier is not installed: sudo berth setup --with ${isolation}`);
  const state = savedStateOn(account.disk);
  const tools = resume
    ? await toolsToResumeWith(home, await state.stamp(), { id: resume.stateId, isolation, runtime: installed.version })
    : site.tools;

  await mkdir(directory, { recursive: true, mode: 0o700 });
  const idBase = await leaseIdRange(directory);
  // The runtime passes through as the machine's root. No other user of the host may, since the way to the agent is here.
  await chown(directory, 0, idBase);
  await chmod(directory, 0o710);
  const cgroup = cgroupAt(site.cgroups, cgroupPath);

  const [waitForBoot] = await allEnded([
    hasOwnDaemons(account.disk),
    site.pool.quotas
      .used(account)
      .then((used) => site.pool.quotas.limit(account, Math.max(limits.disk, used + BOOT_ALLOWANCE))),
    cgroup.create().then(() => cgroup.limit({ ...limits, cores })),
    resume && state.handOutLogs(home.commandLogs, resume.commandIds),
  ]);
  const mounts = await site.mounts.attach(spec, idBase, signal);
  const record: BootRecord = {
    version: 1,
    machineId,
    generation,
    isolation,
    idBase,
    cores,
    waitForBoot,
    tools: basename(tools),
    runtime: installed.version,
    paused: false,
  };
  if (resume) {
    record.resuming = { diskId: spec.diskId, commandIds: resume.commandIds };
    if (runtime.launchesAlone) await writeBootRecord(home, record);
    await state.take();
  } else await state.remove();
  await runtime.launch(site, {
    spec,
    home,
    directory,
    cgroup,
    idBase,
    cores,
    disk: account.disk,
    image,
    tools,
    mounts,
    saved: resume && state.runtime,
    signal,
  });
  return record;
}

/** Kills a boot and releases all that it held, however far it had got. Its network is the caller's to detach. */
export async function dismantle(home: Home, cgroups: CgroupLayout, machineId: string): Promise<void> {
  const { directory, stage, cgroup } = bootPaths(home, machineId);
  await cgroupAt(cgroups, cgroup).destroy();
  await detach(stage);
  await closeSlots(home, machineId);
  await releaseIdRange(directory, (await readBootRecord(home, machineId))?.idBase);
  await rm(directory, { recursive: true, force: true });
}
