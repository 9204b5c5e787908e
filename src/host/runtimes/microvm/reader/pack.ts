// Writes the files on a VM's disk as an export's records, which the same checks as an import's then unpack.
import { constants, fstatSync, openSync } from "node:fs";
import { BerthError } from "../../../../contract/errors.ts";
import { MiB } from "../../../../contract/units.ts";
import { checkDepth } from "../../../diff/walker/files.ts";
import type { Output } from "../../../diff/walker/pipes.ts";
import { announceRun, writeRecord } from "../../../exports/pack.ts";
import { mayCarry, type Root, rootsOf, type TreeRecord } from "../../../exports/records.ts";
import { NOBODY, RANGE_SIZE } from "../../../linux/id-ranges.ts";
import { BLOCK } from "../format.ts";
import { attributesOf } from "./attributes.ts";
import { type Ext4, type Inode, openExt4 } from "./ext4.ts";

const { S_IFMT, S_IFDIR, S_IFREG, S_IFLNK, S_IFIFO, S_IFSOCK, S_IFCHR } = constants;

const ownId = (id: number): number => (id < RANGE_SIZE ? id : NOBODY);

function writeData(disk: Ext4, file: Inode, output: Output): void {
  for (const { first, count, at } of disk.extents(file)) {
    const length = Math.min(count * BLOCK, file.size - first * BLOCK);
    if (length <= 0) continue;
    announceRun(output, first * BLOCK, length);
    for (let done = 0; done < length; done += MiB)
      output.write(disk.data(at * BLOCK + done, Math.min(MiB, length - done)));
  }
  announceRun(output, 0, 0);
}

/** Devices are left out: no other tier can have them. */
export function packExt4(disk: Ext4, output: Output): void {
  const emit = (record: TreeRecord): void => writeRecord(output, Buffer.from(JSON.stringify(record)));
  const linked = new Map<number, number>();
  const entered = new Set<number>();

  function visit(layer: Root["layer"], number: number, name: string, path: string, depth: number): void {
    const to = linked.get(number);
    if (to !== undefined) return emit({ type: "link", name, to });
    const inode = disk.inode(number);
    const kind = inode.mode & S_IFMT;
    const directory = kind === S_IFDIR;
    const hasLinks = inode.links > 1 && [S_IFREG, S_IFLNK, S_IFIFO, S_IFSOCK].includes(kind);
    if (hasLinks) linked.set(number, linked.size);
    const common = {
      name,
      mode: inode.mode & 0o7777,
      uid: ownId(inode.uid),
      gid: ownId(inode.gid),
      mtime: inode.mtime,
      attributes: [...attributesOf(disk, inode)]
        .filter(([key, value]) => mayCarry(key, value, { layer, directory }))
        .map(([key, value]): [string, string] => [key, value.toString("base64")]),
      ...(hasLinks && { linked: true as const }),
    };

    if (directory) {
      checkDepth(depth, path);
      if (entered.has(number)) throw new RangeError("a directory is in two places");
      entered.add(number);
      emit({ type: "directory", ...common });
      for (const entry of disk.entries(inode))
        visit(layer, entry.number, entry.name, `${path}/${entry.name}`, depth + 1);
      emit({ type: "end" });
    } else if (kind === S_IFREG) {
      emit({ type: "file", ...common, size: inode.size });
      writeData(disk, inode, output);
    } else if (kind === S_IFLNK) emit({ type: "symlink", ...common, target: disk.linkTarget(inode) });
    else if (kind === S_IFIFO || kind === S_IFSOCK) emit({ type: kind === S_IFIFO ? "fifo" : "socket", ...common });
    else if (kind === S_IFCHR && inode.bytes.readBigUInt64LE(0x28) === 0n) emit({ type: "whiteout", ...common });
  }

  const tops = [...disk.entries(disk.root())];
  for (const { name, layer } of rootsOf({ kind: "disk", directory: "" })) {
    const top = tops.find((entry) => entry.name === name);
    if (!top) throw new RangeError(`it lacks the directory "${name}"`);
    visit(layer, top.number, name, name, 0);
  }
}

export function unreadableDisk(why: string): BerthError {
  return new BerthError("guest_error", `the files on the microVM's disk cannot be read from outside: ${why}`, {
    hint: "if the machine still starts, copy its files out with `berth cp`",
  });
}

/** For the walker, which gives up root for good before it looks at a byte. */
export function packVmDisk(file: string, output: Output): void {
  const fd = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  process.setgroups?.([]);
  process.setgid?.(NOBODY);
  process.setuid?.(NOBODY);
  try {
    // What is in the journal is read again for each inode in it.
    packExt4(openExt4(fd, fstatSync(fd).blocks * 512 * 40), output);
  } catch (error) {
    throw error instanceof RangeError ? unreadableDisk(error.message) : error;
  }
}
