import { closeSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { unless } from "../../lib/system-errors.ts";
import { bindAsync } from "./libc.ts";

const mountCall = bindAsync("int mount(str source, str target, str type, ulong flags, str data)");
const umount2 = bindAsync("int umount2(str target, int flags)");
// By number, which is the same on every architecture: glibc has wrappers only from 2.36.
const openTree = bindAsync("long syscall(long number, long directory, str path, ulong flags)");
const moveMount = bindAsync("long syscall(long number, long from, str fromPath, long to, str toPath, ulong flags)");
const setAttributes = bindAsync(
  "long syscall(long number, long fd, str path, ulong flags, void *attributes, ulong size)",
);
const [OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR] = [428, 429, 442];

const AT_FDCWD = -100;
const AT_EMPTY_PATH = 0x1000;
const CLONE_CLOEXEC = 0x1 | 0x80000;
const FROM_EMPTY_PATH = 0x4;
const MS_PRIVATE = 1 << 18;
const MS_SHARED = 1 << 20;
const MNT_DETACH = 2;
const [READ_ONLY, NO_SETUID, NO_DEVICES, NO_PROGRAMS, ID_MAPPED] = [0x1, 0x2, 0x4, 0x8, 0x100000];

export async function mount(options: { type: string; source?: string; target: string; data: string }): Promise<void> {
  const { type, source = type, target, data } = options;
  await mountCall(`mounting ${type} on ${target}`, source, target, type, 0, data);
}

/** What is mounted below `target` from now on appears in no other mount namespace. */
export async function makePrivate(target: string): Promise<void> {
  await mountCall(`making ${target} private`, null, target, null, MS_PRIVATE, null);
}

/** What is mounted over `target` from now on appears in its copies too. */
export async function makeShared(target: string): Promise<void> {
  await mountCall(`sharing ${target}`, null, target, null, MS_SHARED, null);
}

/** A private bind mount. With `idMap`, a user namespace's descriptor, owners appear shifted by its mapping. */
export async function bindMount(options: {
  source: string;
  target: string;
  readOnly?: boolean;
  idMap?: number;
}): Promise<void> {
  const { source, target, readOnly, idMap } = options;
  const tree = await openTree(`opening ${source}`, OPEN_TREE, AT_FDCWD, source, CLONE_CLOEXEC);
  try {
    const set = NO_DEVICES | (readOnly ? READ_ONLY : 0) | (idMap === undefined ? 0 : ID_MAPPED);
    // A hardened host mounts /var with these. A machine could neither run its agent under them, nor drop them.
    const clear = NO_SETUID | NO_PROGRAMS;
    const attributes = new Uint8Array(BigUint64Array.from([set, clear, MS_PRIVATE, idMap ?? 0], BigInt).buffer);
    await setAttributes(`mapping ids of ${source}`, MOUNT_SETATTR, tree, "", AT_EMPTY_PATH, attributes, 32);
    await moveMount(`mounting ${target}`, MOVE_MOUNT, tree, "", AT_FDCWD, target, FROM_EMPTY_PATH);
  } finally {
    closeSync(tree);
  }
}

/** Detaches `target` and all below it. It need not be mounted. */
export async function detach(target: string): Promise<void> {
  await unless(["EINVAL", "ENOENT"], umount2(`unmounting ${target}`, target, MNT_DETACH));
}

export interface Mount {
  target: string;
  type: string;
  source: string;
  /** The file system's own options. */
  options: string[];
}

export async function listMounts(): Promise<Mount[]> {
  const unescape = (text: string): string =>
    text.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return (await readFile("/proc/self/mounts", "utf8"))
    .trimEnd()
    .split("\n")
    .map((line) => {
      const [source = "", target = "", type = "", options = ""] = line.split(" ").map(unescape);
      return { source, target, type, options: options.split(",") };
    });
}
