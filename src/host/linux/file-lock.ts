import { constants, type FileHandle, open } from "node:fs/promises";
import { isErrno } from "../../lib/system-errors.ts";
import { bindAsync } from "./libc.ts";

const flock = bindAsync("int flock(int fd, int operation)");
const EXCLUSIVE = 2;
const NO_WAIT = 4;

async function acquire(path: string, operation: number): Promise<FileHandle> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    await flock(`locking ${path}`, file.fd, operation);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Held until the handle is closed or the process dies. */
export function lockFile(path: string): Promise<FileHandle> {
  return acquire(path, EXCLUSIVE);
}

/** Undefined if another process holds it. */
export async function tryLockFile(path: string): Promise<FileHandle | undefined> {
  try {
    return await acquire(path, EXCLUSIVE | NO_WAIT);
  } catch (error) {
    if (isErrno(error, "EAGAIN")) return undefined;
    throw error;
  }
}
