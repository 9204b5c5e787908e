// Hears of every file that is opened to be run, on the file systems that are marked.
import { closeSync, constants, fstatSync, readlinkSync } from "node:fs";
import { constants as system } from "node:os";
import koffi from "koffi";
import { isErrno } from "../../lib/system-errors.ts";
import { bindSync, libc } from "./libc.ts";

const init = bindSync("int fanotify_init(uint flags, uint openFlags)");
const mark = bindSync("int fanotify_mark(int fd, uint flags, uint64_t mask, int directory, str path)");
const read = libc.func("long read(int fd, void *buffer, size_t size)");

const [CLOEXEC, NONBLOCK, UNLIMITED_QUEUE, O_CLOEXEC] = [0x1, 0x2, 0x10, 0x80000];
const [ADD, REMOVE, FILE_SYSTEM] = [0x1, 0x2, 0x100];
const OPEN_EXEC = 0x1000;
const EVENT_BYTES = 24;
/** Each comes with an open descriptor. */
const EVENTS_AT_ONCE = 256;

/** `lost` was on any of the file systems. `path` is as the program's own mounts show it. */
export type Opening = { device: number; path: string } | "lost";

export interface ExecWatch {
  /** `directory` is a descriptor of any directory in the file system. */
  add(directory: number): void;
  remove(directory: number): void;
  /** Some of what is waiting, without blocking. */
  take(): { openings: Opening[]; more: boolean };
}

function describe(fd: number): Opening {
  if (fd < 0) return "lost";
  try {
    const device = fstatSync(fd).dev;
    try {
      return { device, path: readlinkSync(`/proc/self/fd/${fd}`).replace(/ \(deleted\)$/, "") };
    } catch (error) {
      if (!isErrno(error, "ENAMETOOLONG")) throw error;
      return { device, path: "(a path that is too long)" };
    }
  } catch {
    return "lost";
  } finally {
    closeSync(fd);
  }
}

/**
 * One serves every machine, since the kernel allows a user only 128. Its queue has no bound, so that one machine cannot
 * push out another's events: the caller unmarks a file system that floods it.
 */
export function openExecWatch(): ExecWatch {
  // Without O_NONBLOCK, a guest's lease on a file would make the read wait.
  const fd = init(
    "watching programs",
    CLOEXEC | NONBLOCK | UNLIMITED_QUEUE,
    constants.O_RDONLY | constants.O_NONBLOCK | O_CLOEXEC,
  );
  const buffer = Buffer.alloc(EVENTS_AT_ONCE * EVENT_BYTES);
  return {
    add: (directory) => void mark("marking a file system", fd, ADD | FILE_SYSTEM, OPEN_EXEC, directory, "."),
    remove: (directory) => void mark("unmarking a file system", fd, REMOVE | FILE_SYSTEM, OPEN_EXEC, directory, "."),
    take() {
      const length = Number(read(fd, buffer, buffer.length));
      if (length < 0 && koffi.errno() === system.errno.EAGAIN) return { openings: [], more: false };
      // The kernel could not open the first file, and has dropped its event.
      if (length < 0) return { openings: ["lost"], more: true };
      const openings: Opening[] = [];
      for (let at = 0; at < length; at += buffer.readUInt32LE(at)) openings.push(describe(buffer.readInt32LE(at + 16)));
      return { openings, more: length === buffer.length };
    },
  };
}
