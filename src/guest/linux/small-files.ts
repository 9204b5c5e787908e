import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { MiB } from "../../contract/units.ts";
import { MISSING, unless } from "../failures.ts";
import { O_CLOEXEC } from "./libc.ts";

/** A file such as /etc/passwd, or undefined if something else, such as a FIFO or nothing, is at its path. */
export function readSmallFile(path: string): string | undefined {
  const flags = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | O_CLOEXEC;
  const fd = unless([...MISSING, "ELOOP", "ENXIO", "ESRCH", "EACCES"], () => openSync(path, flags));
  if (fd === undefined) return undefined;
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > 16 * MiB) return undefined;
    // A process's or a cgroup's files fail in these ways once it is gone.
    return unless(["ESRCH", "ENODEV", "EACCES"], () => readFileSync(fd, "utf8"));
  } finally {
    closeSync(fd);
  }
}
