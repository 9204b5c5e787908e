import { BerthError, type ErrorCode } from "../../contract/errors.ts";
import { causeOf, codeOf } from "../failures.ts";

const FULL = "Delete files, and the snapshots that hold them, or give the machine more with `berth update --disk`.";

const KINDS: [string[], ErrorCode, hint: string][] = [
  [["ENOENT"], "file_not_found", "Check the path. A relative one starts at the user's home directory."],
  [["EACCES", "EPERM", "EROFS"], "permission_denied", "Choose a path that root in the machine may use."],
  [["ENOSPC", "EDQUOT"], "disk_full", FULL],
  [["EFBIG"], "too_large", "Write a smaller file."],
  [["ENOTEMPTY"], "conflict", "Remove what is in it first, or remove it with `recursive`."],
  [["EEXIST", "EBUSY", "ETXTBSY"], "conflict", "Move what is there out of the way, or choose another path."],
  [
    ["ENOTDIR", "EISDIR", "ELOOP", "ENAMETOOLONG", "EINVAL", "ENXIO"],
    "invalid_argument",
    "Check each part of the path.",
  ],
];

export function fileError(
  systemCode: string | undefined,
  message: string,
  otherwise: ErrorCode = "guest_error",
): BerthError {
  const [, code = otherwise, hint = "Check the path in the machine, and try again."] =
    KINDS.find(([codes]) => codes.includes(systemCode ?? "")) ?? [];
  return new BerthError(code, message, { hint, field: code === "invalid_argument" ? "path" : undefined });
}

/** Runs file work, and turns a system call's failure into an error that names the path. */
export async function naming<T>(verb: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof BerthError) throw error;
    throw fileError(codeOf(error), `cannot ${verb} ${JSON.stringify(path)}: ${causeOf(error)}`);
  }
}

/** Reading or replacing a FIFO or a device could block for good, or do harm. */
export function requireRegularFile(path: string, stats: { isFile(): boolean; isDirectory(): boolean }): void {
  if (stats.isFile()) return;
  const [what, hint] = stats.isDirectory()
    ? ["a directory", "Name a file in it, or copy it as a tree."]
    : ["not a regular file", "Use a command for a FIFO, a socket or a device."];
  throw new BerthError("invalid_argument", `${JSON.stringify(path)} is ${what}`, { hint, field: "path" });
}
