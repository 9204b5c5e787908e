import { BerthError } from "../errors.ts";

/** The parts of an RFC 9457 document that an error is made from. */
export interface Problem {
  status: number;
  detail: string;
  code: string;
  hint: string;
  field?: string;
}

export function errorFromProblem(problem: Problem, retryAfter?: number): BerthError {
  const { code, detail, hint, field, status } = problem;
  return new BerthError(code, detail, { hint, field, status, retryAfter });
}

/** The error in a failed response, which may come from a proxy or some other program and not from Berth. */
export function errorFromResponse(answer: { from: string; status: number; body: string; retryAfter?: string }) {
  const { from, status } = answer;
  const retryAfter = secondsToWait(answer.retryAfter);
  const problem = problemIn(answer.body);
  if (problem) return errorFromProblem({ ...problem, status }, retryAfter);
  const code = status === 429 ? "rate_limited" : [502, 503, 504].includes(status) ? "unavailable" : "bad_response";
  return new BerthError(code, `${from} answered with HTTP ${status}, and not as a Berth server does`, {
    hint: "check the address, and any proxy in front of the server",
    status,
    retryAfter,
  });
}

export function parseJson<Value>(text: string, from: string): Value {
  try {
    return JSON.parse(text) as Value;
  } catch (cause) {
    const hint = "check that the address is a Berth server's";
    throw new BerthError("bad_response", `${from} answered with something other than JSON`, { hint, cause });
  }
}

function problemIn(body: string): Problem | undefined {
  try {
    const problem = JSON.parse(body) as Problem;
    return [problem.code, problem.detail, problem.hint].every((part) => typeof part === "string") ? problem : undefined;
  } catch {
    // A proxy's error page: its status is all that it tells.
    return undefined;
  }
}

function secondsToWait(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const seconds = /^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
