import type { Problem } from "./api/values.ts";
import { BerthError, ERROR_STATUS } from "./errors.ts";

const isOutOfSpace = (error: unknown): boolean =>
  error instanceof Error && /^ENOSPC|^database or disk is full/.test(error.message);

/** What a caller is told of a failure. Anything but a BerthError may hold the host's details, and stays in the log. */
export function toProblem(error: unknown): Problem {
  const { code, message, hint, field } =
    error instanceof BerthError
      ? error
      : isOutOfSpace(error)
        ? new BerthError("disk_full", "the host's disk is full", {
            hint: "free space on the disk that holds Berth's home, and try again",
          })
        : new BerthError("internal", "the server failed unexpectedly", {
            hint: "the cause is in the server's log; `sudo berth doctor` checks the host",
          });
  return {
    type: `urn:berth:error:${code}`,
    title: code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " "),
    status: ERROR_STATUS[code],
    detail: message,
    code,
    hint,
    ...(field !== undefined && { field }),
  };
}
