// Where a boot's mounts stand on the host. The guest's copy of each follows it, so what the host lays over a slot appears
// in the running machine. A mount that reaches a user namespace so has its flags locked: read-only stays read-only.
import { existsSync } from "node:fs";
import { lstat, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { bindMount, detach, makePrivate, makeShared, mount } from "../linux/mounts.ts";
import { bootPaths } from "../machines/boot-record.ts";

const slotsOf = (home: Home, machineId: string): string => join(bootPaths(home, machineId).directory, "mounts");

export async function openSlots(home: Home, machineId: string, idBase: number): Promise<void> {
  const target = slotsOf(home, machineId);
  await mkdir(target);
  await mount({ type: "tmpfs", target, data: `mode=0710,gid=${idBase},size=64k` });
  await makePrivate(target);
}

/** This must come before the boot's directory is removed, which would otherwise empty its volumes. */
export const closeSlots = (home: Home, machineId: string): Promise<void> => detach(slotsOf(home, machineId));

export function slotAt(home: Home, machineId: string, index: number) {
  const path = join(slotsOf(home, machineId), String(index));
  // Kept beside it, since a look at the slot itself would wait for a bucket's rclone, or fail with it.
  const [filled, writable] = [`${path}.filled`, `${path}.writable`];
  return {
    path,
    isFilled: (): boolean => existsSync(filled),
    isWritable: (): boolean => existsSync(writable),
    allowWrites: (): Promise<void> => writeFile(writable, ""),
    /** Covers what was there. A process that has that open keeps it. */
    async fill(what: { source: string; readOnly: boolean; idMap?: number }): Promise<void> {
      if (!existsSync(filled)) await mkdir(path);
      await bindMount({ ...what, target: path });
      await makeShared(path);
      await writeFile(filled, "");
      if (!what.readOnly) await writeFile(writable, "");
    },
  };
}

/** The runtime makes what is missing of a mount point. What is there must be directories, so that it follows no link. */
export async function checkMountPoint(root: string, path: string): Promise<void> {
  let reached = "";
  // Nothing of the guest runs yet, and no mount is inside another, so this cannot change before it is used.
  for (const name of path.split("/").slice(1)) {
    reached += `/${name}`;
    const found = await unless("ENOENT", lstat(root + reached));
    if (!found) return;
    if (found.isDirectory()) continue;
    throw new Error(
      `nothing can be mounted at ${path}, as ${reached} is a ${found.isSymbolicLink() ? "link" : "file"} on its disk`,
    );
  }
}
