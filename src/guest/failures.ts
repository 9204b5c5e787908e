import { describeErrno } from "./linux/libc.ts";

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** "No such file or directory", for a system call's failure. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return "errno" in error && typeof error.errno === "number" ? describeErrno(error.errno) : error.message;
}

/** Runs `work`, and gives undefined if it fails in one of the expected ways. */
export function unless<T>(codes: readonly string[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

/** As `unless`, for a promise's `catch`. */
export function ignoring(codes: readonly string[]): (error: unknown) => undefined {
  return (error) => {
    if (!codes.includes(codeOf(error) ?? "")) throw error;
    return undefined;
  };
}

export const MISSING = ["ENOENT", "ENOTDIR"];

/** To the machine's console, for a failure that no caller is waiting to hear of. */
export function report(what: string, error: unknown): void {
  console.error(`berth-agent: ${what}: ${error instanceof Error ? error.message : String(error)}`);
}

/** For work that the agent can do without: a machine's root may have broken or filled anything. */
export function attempt<T>(what: string, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    report(what, error);
    return undefined;
  }
}
