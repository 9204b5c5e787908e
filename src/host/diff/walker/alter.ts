// System calls that make or alter one entry. As in files.ts, none follows a link at its path, and names are Latin-1.
import { bindSync } from "../../linux/libc.ts";
import { terminated } from "./files.ts";

const lsetxattr = bindSync(
  "int lsetxattr(const uint8_t *path, const uint8_t *name, const uint8_t *value, size_t size, int flags)",
);
const lremovexattr = bindSync("int lremovexattr(const uint8_t *path, const uint8_t *name)");
const mknod = bindSync("int mknod(const uint8_t *path, uint mode, uint64_t device)");
const utimensat = bindSync("int utimensat(int directory, const uint8_t *path, const uint8_t *times, int flags)");
const [AT_FDCWD, AT_SYMLINK_NOFOLLOW] = [-100, 0x100];

type Timespec = readonly [seconds: number | bigint, nanoseconds: number | bigint];

export function setAttribute(at: string, name: string, value: Buffer): void {
  lsetxattr("setting an attribute", terminated(at), terminated(name), value, value.length, 0);
}

export function removeAttribute(at: string, name: string): void {
  lremovexattr("removing an attribute", terminated(at), terminated(name));
}

export function makeSpecialFile(at: string, mode: number, device: number | bigint): void {
  mknod("making a special file", terminated(at), mode, device);
}

export function setTimespecs(at: string, accessed: Timespec, modified: Timespec): void {
  const times = new Uint8Array(BigInt64Array.from([...accessed, ...modified], BigInt).buffer);
  utimensat("setting a time", AT_FDCWD, terminated(at), times, AT_SYMLINK_NOFOLLOW);
}
