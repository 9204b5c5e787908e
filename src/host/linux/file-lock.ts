import { constants, type FileHandle, open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isErrno } from "../../lib/system-errors.ts";
import { bindSync } from "./libc.ts";

const flock = bindSync("int flock(int fd, int operation)");
const EXCLUSIVE = 2;
const NO_WAIT = 4;

/** Held until the handle is closed or the process dies. */
export async function lockFile(path: string): Promise<FileHandle> {
  // By asking again and again: each wait in the kernel would take one of Node's few worker threads.
  for (;;) {
    const lock = await tryLockFile(path);
    if (lock) return lock;
    await sleep(20);
  }
}

/** Undefined if another process holds it. */
export async function tryLockFile(path: string): Promise<FileHandle | undefined> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    flock(`locking ${path}`, file.fd, EXCLUSIVE | NO_WAIT);
    return file;
  } catch (error) {
    await file.close();
    if (isErrno(error, "EAGAIN")) return undefined;
    throw error;
  }
}
