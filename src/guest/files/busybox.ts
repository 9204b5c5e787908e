import type { BerthError, ErrorCode } from "../../contract/errors.ts";
import { describeErrno, ERRNO } from "../linux/libc.ts";
import type { Tool } from "../tools.ts";
import { fileError } from "./errors.ts";

const TELLING = ["ENOSPC", "EDQUOT", "EROFS", "EACCES", "EPERM", "ENOTEMPTY"] as const;

/** Why busybox failed, if it did. It gives the cause only in words, which are the C library's. */
export async function failureOf(tool: Tool, what: string, otherwise?: ErrorCode): Promise<BerthError | undefined> {
  const { code, errors } = await tool.finished;
  if (code === 0) return undefined;
  const cause = TELLING.find((name) => errors.includes(`: ${describeErrno(ERRNO[name])}`));
  const said = errors.trim().split("\n")[0] || "it was killed";
  return fileError(cause, `${what}: ${said}`, code === null ? "guest_error" : otherwise);
}
