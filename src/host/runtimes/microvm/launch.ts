import { open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MiB } from "../../../contract/units.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { listenForChild } from "../../linux/listening-socket.ts";
import { createMachineNamespaces } from "../../linux/namespaces.ts";
import type { Site } from "../../machines/site.ts";
import { VM_DISK } from "../../storage/disk-layout.ts";
import type { Launch } from "../runtime.ts";
import { firstAnswer } from "./first-answer.ts";
import { uuidOf } from "./format.ts";
import { machineInitramfs } from "./initramfs.ts";
import { acceleratorOf, installationPaths, readInstallation } from "./installation.ts";
import { startQemu } from "./jail.ts";
import { bridgeToGuest } from "./link.ts";
import { diskSizeFor, openOwnDisk } from "./own-disk.ts";
import { fullMachine, HANDED } from "./qemu.ts";
import { inodeOf, openSavedState } from "./saved-state.ts";
import { openAsDisk } from "./shared-files.ts";
import { type Hardware, type VmRecord, vmPaths, writeVmRecord } from "./vm-record.ts";

const LEAST_RAM = 192 * MiB;

/** With what the kernel keeps for itself, so that programs get about what was asked for. */
export const ramFor = (memory: number): number =>
  Math.ceil(Math.max(LEAST_RAM, memory * 1.02 + 36 * MiB) / (2 * MiB)) * 2 * MiB;

export async function launch(site: Site, boot: Launch): Promise<void> {
  const { spec, directory, idBase, signal } = boot;
  const { machineId, limits } = spec;
  const installation = await readInstallation(site.home);
  if (!installation) throw new Error("its tier is not installed: sudo berth setup --with microvm");
  const [installed, paths] = [installationPaths(site.home), vmPaths(directory)];
  // The range's first id owns the network namespace, and so has every right in it.
  const user = idBase + 1;

  await using held = new AsyncDisposableStack();
  const hold = async <T extends AsyncDisposable | Disposable>(made: Promise<T>): Promise<T> => held.use(await made);
  const [networkNamespace, kernel, initramfs, system, image, tools, disk] = await allEnded([
    hold(createMachineNamespaces(idBase)).then(async (namespaces) => {
      await site.network.attach({ machineId, namespacePath: namespaces.path("net"), policy: spec.policy });
      await bridgeToGuest(namespaces.path("net"), user);
      return namespaces.path("net");
    }),
    hold(open(installed.vmlinux)),
    machineInitramfs(join(boot.tools, "busybox"), installed.bootModules).then((bytes) =>
      hold(openAsFile(paths.initramfs, bytes)),
    ),
    hold(open(installed.systemDisk)),
    hold(openAsDisk(site.pool.root, "image", boot.image)),
    hold(openAsDisk(site.pool.root, "tools", boot.tools)),
    hold(openOwnDisk(site.pool, boot.disk, limits.disk)),
  ]);
  signal?.throwIfAborted();

  const fresh: Hardware = {
    accelerator: acceleratorOf(installation),
    board: installation.board,
    processors: Math.min(boot.cores.length, 255),
    ram: ramFor(limits.memory),
    disks: await Promise.all([system, image, tools].map(uuidOf)),
  };
  const saved = boot.saved === undefined ? undefined : await hold(openSavedState(site.pool.root, boot.saved, fresh));
  const hardware = saved?.hardware ?? fresh;
  const record: VmRecord = {
    version: 1,
    hardware,
    disk: join(boot.disk, VM_DISK),
    pids: limits.pids,
    diskLimit: limits.disk,
    memoryBase: saved && { id: saved.id, inode: await inodeOf(saved.memory) },
    waitForBoot: false,
  };
  await writeVmRecord(directory, record);
  // A saved guest would not notice. It is told later, as a running one is.
  if (!saved && (await disk.stat()).size < diskSizeFor(limits.disk)) await disk.truncate(diskSizeFor(limits.disk));

  const qemu = await (async () => {
    // Closed at once, so that QEMU's end shows as the end of its sockets.
    using sockets = new DisposableStack();
    const listen = (name: "monitor" | "agent" | "steward") => sockets.use(listenForChild(paths[name]));
    const files = { kernel, initramfs, system, image, tools, disk };
    const handed = { ...files, monitor: listen("monitor"), agent: listen("agent"), steward: listen("steward") };
    return await startQemu({
      directory,
      argv: fullMachine(hardware, saved !== undefined),
      fds: [...HANDED.map((name) => handed[name]), ...(saved ? [saved.memory, saved.devices] : [])].map(({ fd }) => fd),
      user,
      accelerator: hardware.accelerator,
      cgroupPath: boot.cgroup.guestPath,
      networkNamespace,
    });
  })();

  const log = site.log.child({ machine: machineId });
  const daemons = await firstAnswer(qemu, { directory, accelerator: hardware.accelerator, log, signal });
  if (daemons && !saved) await writeVmRecord(directory, { ...record, waitForBoot: true });
}

/** A file with no name, which QEMU's user may read. */
export async function openAsFile(path: string, bytes: Buffer) {
  await writeFile(path, bytes);
  const file = await open(path);
  await Promise.all([file.chmod(0o444), rm(path)]);
  return file;
}
