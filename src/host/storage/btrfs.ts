// btrfs by ioctl: a subvolume costs no process, and btrfs-progs before 6.7 lacks simple quotas.
import { open, readdir, realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import { addressOf, bindAsync } from "../linux/libc.ts";

/** The inode of every subvolume's top directory. */
export const SUBVOLUME_INODE = 256;
const SYSFS = "/sys/fs/btrfs";
const ioctl = bindAsync("int ioctl(int fd, ulong request, void *argument)");
const syncfs = bindAsync("int syncfs(int fd)");

/** Each request's direction (1 in, 2 out), number and argument size, from linux/btrfs.h. */
const REQUESTS = {
  destroySubvolume: [1, 15, 4096],
  search: [3, 17, 112],
  waitForCommit: [1, 22, 8],
  snapshot: [1, 23, 4096],
  createSubvolume: [1, 24, 4096],
  startCommit: [2, 24, 8],
  setFlags: [1, 26, 8],
  deviceInfo: [3, 30, 4096],
  fileSystemInfo: [2, 31, 1024],
  controlQuota: [3, 40, 16],
  createGroup: [1, 42, 16],
  limitGroup: [2, 43, 48],
  subvolumeInfo: [2, 60, 504],
} as const;

export async function request(path: string, name: keyof typeof REQUESTS, argument: Buffer): Promise<Buffer> {
  const [direction, number, size] = REQUESTS[name];
  await using directory = await open(path, "r");
  await ioctl(`btrfs ${name} in ${path}`, directory.fd, direction * 2 ** 30 + (size << 16) + 0x9400 + number, argument);
  return argument;
}

/** A struct that starts with these 64-bit fields. */
export function struct(size: number, ...fields: (number | bigint)[]): Buffer {
  // Not from Node's shared pool, and never moved by the collector, so the kernel may be given its address.
  const buffer = Buffer.from(new ArrayBuffer(size));
  for (const [index, field] of fields.entries()) buffer.writeBigUInt64LE(BigInt(field), index * 8);
  return buffer;
}

const READ_ONLY = 2;
const JOIN_GROUP = 4;

interface SubvolumeOptions {
  readOnly?: boolean;
  /** The quota group that pays for what is written to it. */
  group?: bigint;
}

async function make(
  kind: "createSubvolume" | "snapshot",
  path: string,
  source: number,
  options: SubvolumeOptions,
): Promise<void> {
  const flags = (options.readOnly ? READ_ONLY : 0) | (options.group ? JOIN_GROUP : 0);
  // One allocation holds the arguments and the list of groups that they point to, so both live through the call.
  const argument = struct(4096 + 80, source, 0, flags);
  argument.write(basename(path), 56);
  if (options.group) {
    struct(80, 0, 1, 0, 0, 0, 0, 0, 0, 0, options.group).copy(argument, 4096);
    struct(16, 80, addressOf(argument) + 4096n).copy(argument, 24);
  }
  await request(dirname(path), kind, argument);
}

export function createSubvolume(path: string, options: SubvolumeOptions = {}): Promise<void> {
  return make("createSubvolume", path, 0, options);
}

/** Flushes what is dirty in `source`, and in nothing else. The snapshot is on disk when this resolves. */
export async function snapshotSubvolume(source: string, path: string, options: SubvolumeOptions = {}): Promise<void> {
  await using original = await open(source, "r");
  await make("snapshot", path, original.fd, options);
}

export async function setReadOnly(path: string, readOnly = true): Promise<void> {
  await request(path, "setFlags", struct(8, readOnly ? READ_ONLY : 0));
}

/** Returns at once; the kernel frees the space in the background. */
export async function deleteSubvolume(path: string): Promise<void> {
  const argument = struct(4096);
  argument.write(basename(path), 8);
  await request(dirname(path), "destroySubvolume", argument);
}

/** `createdIn` is a transaction number: whatever is written later carries a higher one. */
export async function describeSubvolume(path: string): Promise<{ id: bigint; createdIn: bigint }> {
  const info = await request(path, "subvolumeInfo", struct(504));
  return { id: info.readBigUInt64LE(0), createdIn: info.readBigUInt64LE(352) };
}

/**
 * Where the kernel tells of the file system. That is under its UUID, unless a copy of it was mounted first: then the
 * UUID leads to the copy, and this one has a made-up name that only its device gives away.
 */
export async function sysfsOf(path: string): Promise<string> {
  const info = await request(path, "fileSystemInfo", struct(1024));
  const lastDevice = await request(path, "deviceInfo", struct(4096, info.readBigUInt64LE(0)));
  const [source = ""] = lastDevice.toString("utf8", 3072).split("\0");
  const device = basename((await unless("ENOENT", realpath(source))) ?? source);
  for (const name of await readdir(SYSFS)) {
    if ((await unless("ENOENT", readdir(join(SYSFS, name, "devices"))))?.includes(device)) return join(SYSFS, name);
  }
  return join(SYSFS, info.toString("hex", 16, 32).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"));
}

/** Makes changes to subvolumes durable, without waiting for anybody's dirty data. */
export async function commit(path: string): Promise<void> {
  await request(path, "waitForCommit", await request(path, "startCommit", struct(8)));
}

/** Makes everything durable, dirty data included. */
export async function flush(path: string): Promise<void> {
  await using directory = await open(path, "r");
  await syncfs(`flushing ${path}`, directory.fd);
}
