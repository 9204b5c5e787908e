// Berth's errors, in the shapes from which E2B's clients raise their own.
import { BerthError, type ErrorCode, hasCode } from "../../contract/errors.ts";
import { toProblem } from "../../contract/problem.ts";

export interface Failure<Code> {
  status: number;
  body: { code: Code; message: string };
}

export function unsupported(what: string, instead: string): BerthError {
  return new BerthError("unsupported", `Berth does not support E2B's ${what}`, { hint: instead });
}

/** Inside a sandbox, `not_found` means that the sandbox itself has gone. This is for something in it. */
export function notInSandbox(message: string, hint: string): BerthError {
  return new BerthError("file_not_found", message, { hint });
}

/** The clients show nothing but the message, so it carries the hint. */
function messageOf(error: unknown): string {
  const { detail, hint } = toProblem(error);
  return `${detail} (hint: ${hint})`;
}

export function apiFailure(error: unknown): Failure<number> {
  const given = toProblem(error).status;
  // A client reads 409 as "already paused", which is a success.
  const status = given === 409 ? 400 : given;
  return { status, body: { code: status, message: messageOf(error) } };
}

const CONNECT_CODES: [code: string, status: number, ...ErrorCode[]][] = [
  ["invalid_argument", 400, "invalid_argument", "too_large"],
  ["failed_precondition", 400, "conflict", "in_use"],
  ["unauthenticated", 401, "unauthenticated"],
  ["permission_denied", 403, "forbidden", "permission_denied", "quota_exceeded"],
  ["not_found", 404, "file_not_found"],
  ["already_exists", 409, "already_exists"],
  ["resource_exhausted", 429, "rate_limited"],
  ["unimplemented", 501, "unsupported", "method_not_allowed"],
  ["unavailable", 503, "unavailable", "no_capacity"],
  ["deadline_exceeded", 504, "deadline_exceeded"],
  // Not `resource_exhausted`, which a client takes for a rate limit.
  ["failed_precondition", 507, "disk_full"],
];

export function sandboxFailure(error: unknown): Failure<string> {
  // By this status and these words, a client knows a sandbox that was killed or is paused.
  if (hasCode(error, "not_found", "machine_not_running", "machine_failed")) {
    const message = `a running sandbox was not found: ${messageOf(error)}`;
    return { status: 502, body: { code: "unavailable", message } };
  }
  const { code: ours } = toProblem(error);
  const [code = "internal", status = 500] =
    CONNECT_CODES.find(([, , ...codes]) => codes.some((each) => each === ours)) ?? [];
  return { status, body: { code, message: messageOf(error) } };
}
