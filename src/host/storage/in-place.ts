// A microVM's disk file is written in place. Otherwise btrfs would copy at every write, not only the first after a
// snapshot, and charge the machine for what is stale. Only an empty file takes the mark, and no copy of its data has it.
import { open } from "node:fs/promises";
import { isErrno } from "../../lib/system-errors.ts";
import { bindAsync, bindSync } from "../linux/libc.ts";

const PROTOTYPE = "int ioctl(int fd, ulong request, void *argument)";
const [ioctl, ioctlSync] = [bindAsync(PROTOTYPE), bindSync(PROTOTYPE)];
const [SET_FLAGS, NO_COPY_ON_WRITE] = [0x40086602, 0x800000];
const marking = (fd: number) =>
  ["marking a disk", fd, SET_FLAGS, new Uint8Array(Int32Array.of(NO_COPY_ON_WRITE).buffer)] as const;

export async function markInPlace(path: string): Promise<void> {
  await using file = await open(path);
  await ioctl(...marking(file.fd));
}

export function markInPlaceSync(fd: number): void {
  try {
    ioctlSync(...marking(fd));
  } catch (error) {
    // A file system without the flag writes in place by nature.
    if (!isErrno(error, "ENOTSUP")) throw error;
  }
}
