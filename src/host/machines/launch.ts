import { chmod, chown, mkdir, rm, stat } from "node:fs/promises";
import { MiB } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { allEnded } from "../../lib/waiting.ts";
import { GUEST_INIT } from "../guest/tools.ts";
import type { BootSpec } from "../interface/machines.ts";
import { type CgroupLayout, cgroupAt } from "../linux/cgroups.ts";
import { leaseIdRange, releaseIdRange } from "../linux/id-ranges.ts";
import { listenForChild } from "../linux/listening-socket.ts";
import { detach } from "../linux/mounts.ts";
import { createMachineNamespaces } from "../linux/namespaces.ts";
import { stageRoot } from "../runtimes/container/root.ts";
import { runContainer } from "../runtimes/container/runc.ts";
import { showCores, showMemory, sizeViewBinds } from "../runtimes/container/size-view.ts";
import { accountOf, hasOwnDaemons } from "../storage/disks.ts";
import { type BootRecord, bootPaths, readBootRecord } from "./boot-record.ts";
import type { Site } from "./site.ts";

/** A disk at its limit would mount read-only in silence, so a boot may go this far past it. */
const BOOT_ALLOWANCE = 16 * MiB;

/** Starts a machine's first process. If this fails, the caller runs `dismantle`. */
export async function launch(site: Site, spec: BootSpec, cores: number[]): Promise<BootRecord> {
  const { machineId, generation, limits } = spec;
  const { directory, stage, agentSocket, cgroup: cgroupPath } = bootPaths(site.home, machineId);
  const account = accountOf(site.pool, spec);
  const image = site.images.rootOf(spec.imageDigest);
  for (const [what, path] of Object.entries({ disk: account.disk, image })) {
    if (!(await unless("ENOENT", stat(path)))) throw new Error(`its ${what} is missing from the storage pool`);
  }

  await mkdir(directory, { recursive: true, mode: 0o700 });
  const idBase = await leaseIdRange(directory);
  // runc passes through as the machine's root. No other user of the host may, since the agent's socket is here.
  await chown(directory, 0, idBase);
  await chmod(directory, 0o710);
  const cgroup = cgroupAt(site.cgroups, cgroupPath);

  await using held = new AsyncDisposableStack();
  const [namespaces, staged, waitForBoot] = await allEnded([
    createMachineNamespaces(idBase).then((made) => held.use(made)),
    (async () => {
      const used = await site.pool.quotas.used(account);
      await site.pool.quotas.limit(account, Math.max(limits.disk, used + BOOT_ALLOWANCE));
      return held.use(await stageRoot({ stage, image, disk: account.disk, tools: site.tools, idBase }));
    })(),
    hasOwnDaemons(account.disk),
    (async () => {
      await cgroup.create();
      await allEnded([cgroup.delegate(idBase), cgroup.limit({ ...limits, cores })]);
    })(),
    showCores(directory, cores),
    showMemory(directory, limits.memory, { total: 0, cache: 0, shared: 0, dirty: 0 }),
  ]);

  // Made here and inherited, so the host never opens a path that the guest could replace.
  const listener = held.use(listenForChild(agentSocket));
  await allEnded([
    site.network.attach({ machineId, namespacePath: namespaces.path("net"), policy: spec.policy }),
    runContainer({
      directory,
      agentSocket: listener.fd,
      plan: {
        hostname: spec.hostname,
        init: GUEST_INIT,
        root: staged.root,
        binds: [...staged.binds, ...sizeViewBinds(directory)],
        idBase,
        userNamespace: namespaces.path("user"),
        networkNamespace: namespaces.path("net"),
        cgroupPath: cgroup.guestPath,
        memory: limits.memory,
      },
    }),
  ]);
  return { version: 1, machineId, generation, idBase, cores, waitForBoot };
}

/** Kills a boot and releases all that it held, however far it had got. Its network is the caller's to detach. */
export async function dismantle(home: Home, cgroups: CgroupLayout, machineId: string): Promise<void> {
  const { directory, stage, cgroup } = bootPaths(home, machineId);
  await cgroupAt(cgroups, cgroup).destroy();
  await detach(stage);
  await releaseIdRange(directory, (await readBootRecord(home, machineId))?.idBase);
  await rm(directory, { recursive: true, force: true });
}
