/** Every error code that the API returns, with its HTTP status. Codes are stable; messages are not. */
export const ERROR_STATUS = {
  invalid_argument: 400,
  unauthenticated: 401,
  forbidden: 403,
  permission_denied: 403,
  quota_exceeded: 403,
  not_found: 404,
  file_not_found: 404,
  method_not_allowed: 405,
  already_exists: 409,
  conflict: 409,
  in_use: 409,
  key_conflict: 409,
  outcome_unknown: 409,
  machine_not_running: 409,
  machine_failed: 409,
  person_has_control: 409,
  too_large: 413,
  idempotency_mismatch: 422,
  invalid_archive: 422,
  build_failed: 422,
  unsupported: 422,
  rate_limited: 429,
  internal: 500,
  guest_error: 502,
  no_capacity: 503,
  unavailable: 503,
  deadline_exceeded: 504,
  disk_full: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** A failure that a user can act on. Its message and hint are safe to show to the caller. */
export class BerthError extends Error {
  readonly code: ErrorCode;
  /** What to do next. */
  readonly hint: string;
  /** The input at fault, as a path into the request: `memory`, `env.PATH`. */
  readonly field: string | undefined;

  constructor(code: ErrorCode, message: string, options: { hint: string; field?: string; cause?: unknown }) {
    super(message, { cause: options.cause });
    this.name = "BerthError";
    this.code = code;
    this.hint = options.hint;
    this.field = options.field;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is BerthError {
  return error instanceof BerthError && codes.includes(error.code);
}

/** The result, or undefined if the thing that `work` is about was deleted first. */
export function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });
}
