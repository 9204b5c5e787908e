// System calls on files that a guest wrote. None follows a link in the last component, and callers make the others
// from directories that they hold open. Names are any bytes, so here they are Latin-1 strings: a character is a byte.
import { type BigIntStats, closeSync, constants, lstatSync, openSync, readdirSync, readSync } from "node:fs";
import { BerthError } from "../../../contract/errors.ts";
import { isErrno } from "../../../lib/system-errors.ts";
import { bindSync } from "../../linux/libc.ts";

const llistxattr = bindSync("long llistxattr(const uint8_t *path, uint8_t *list, size_t size)");
const lgetxattr = bindSync("long lgetxattr(const uint8_t *path, const uint8_t *name, uint8_t *value, size_t size)");
const lseek = bindSync("int64_t lseek(int fd, int64_t offset, int whence)");
const [SEEK_DATA, SEEK_HOLE] = [3, 4];

/** Each level holds a descriptor and a stack frame. */
export const MAX_DEPTH = 1000;

export const raw = (text: string): Buffer => Buffer.from(text, "latin1");
export const terminated = (text: string): Buffer => raw(`${text}\0`);
export const fromUnicode = (text: string): string => Buffer.from(text).toString("latin1");
/** For a message. */
export const quoted = (text: string): string => JSON.stringify(raw(text.slice(0, 200)).toString());

export interface Held extends Disposable {
  fd: number;
  /** Short at any depth, so that PATH_MAX is no limit. */
  path: string;
}

export function hold(path: string, flags: number): Held {
  const fd = openSync(raw(path), flags | constants.O_NOFOLLOW | constants.O_NONBLOCK, 0o600);
  return { fd, path: `/proc/self/fd/${fd}/.`, [Symbol.dispose]: () => closeSync(fd) };
}

export const holdDirectory = (path: string): Held => hold(path, constants.O_DIRECTORY);
/** The caller has seen that it is a regular file, in a tree that cannot change. */
export const holdFile = (path: string): Held => hold(path, constants.O_RDONLY);

export function look(path: string): BigIntStats | undefined {
  try {
    return lstatSync(raw(path), { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (isErrno(error, "ENAMETOOLONG")) return undefined;
    throw error;
  }
}

export const namesIn = (path: string): string[] => readdirSync(raw(path), "latin1");
export const isWhiteout = (stats: BigIntStats): boolean => stats.isCharacterDevice() && stats.rdev === 0n;

export function checkDepth(depth: number, path: string): void {
  if (depth <= MAX_DEPTH) return;
  throw new BerthError("unsupported", `directories under ${quoted(path)} are nested more than ${MAX_DEPTH} deep`, {
    hint: "remove or flatten them in the machine",
  });
}

/** The kernel's bound on one attribute's value, and on the list of names. */
const scratch = Buffer.alloc(65_536);

/** Extended attributes in order of name, without those that describe the host. */
export function attributesOf(path: string): [name: string, value: Buffer][] {
  const [at, what] = [terminated(path), "reading extended attributes"];
  return scratch
    .toString("latin1", 0, llistxattr(what, at, scratch, scratch.length))
    .split("\0")
    .filter((name) => name !== "" && !/^(security\.selinux$|btrfs\.)/.test(name))
    .sort()
    .map((name) => [
      name,
      Buffer.from(scratch.subarray(0, lgetxattr(what, at, terminated(name), scratch, scratch.length))),
    ]);
}

/** Where the first data at or after `offset` is, or infinity if only a hole follows. */
export function nextData(fd: number, offset: number): number {
  try {
    return lseek("looking for data", fd, offset, SEEK_DATA);
  } catch (error) {
    if (isErrno(error, "ENXIO")) return Number.POSITIVE_INFINITY;
    throw error;
  }
}

export const nextHole = (fd: number, offset: number): number => lseek("looking for a hole", fd, offset, SEEK_HOLE);

const piece = Buffer.allocUnsafe(256 * 1024);

/** Each piece is valid until the next. */
export function* piecesOf(fd: number, start: number, end: number): Generator<Buffer> {
  for (let at = start; at < end; ) {
    const length = readSync(fd, piece, 0, Math.min(piece.length, end - at), at);
    if (length === 0) throw new Error("a file shrank while it was read");
    yield piece.subarray(0, length);
    at += length;
  }
}
