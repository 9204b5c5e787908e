/** What a server answers with. */
export type ServerErrorCode =
  | "invalid_argument"
  | "unauthenticated"
  | "forbidden"
  | "permission_denied"
  | "quota_exceeded"
  | "not_found"
  | "file_not_found"
  | "method_not_allowed"
  | "already_exists"
  | "conflict"
  | "in_use"
  | "key_conflict"
  | "outcome_unknown"
  | "machine_not_running"
  | "machine_failed"
  | "person_has_control"
  | "too_large"
  | "idempotency_mismatch"
  | "invalid_archive"
  | "build_failed"
  | "unsupported"
  | "rate_limited"
  | "internal"
  | "guest_error"
  | "no_capacity"
  | "unavailable"
  | "deadline_exceeded"
  | "disk_full";

/** What the SDK finds by itself. */
export type ClientErrorCode = "connection_failed" | "bad_response" | "local_file" | "partial_fork" | "once_failed";

/** Codes are stable, and messages are not. A newer server may add codes. */
export type ErrorCode = ServerErrorCode | ClientErrorCode | (string & {});

export interface ErrorDetails {
  hint: string;
  field?: string;
  status?: number;
  retryAfter?: number;
  cause?: unknown;
}

/**
 * Every failure of Berth's own. A command that exits with a non-zero code is not one.
 *
 * @example
 * try {
 *   await berth.machines.get("dev");
 * } catch (error) {
 *   if (!(error instanceof BerthError && error.code === "not_found")) throw error;
 * }
 */
export class BerthError extends Error {
  override name = "BerthError";
  readonly code: ErrorCode;
  /** What to do next. */
  readonly hint: string;
  /** The input at fault, as a path into the request: `memory`, `env.PATH`. */
  readonly field: string | undefined;
  /** The HTTP status, if a server answered. */
  readonly status: number | undefined;
  /** Seconds that the server asked the client to wait. */
  readonly retryAfter: number | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.hint = details.hint;
    this.field = details.field;
    this.status = details.status;
    this.retryAfter = details.retryAfter;
  }
}

/** The server could not be reached, or went away and did not come back in time. */
export class ConnectionError extends BerthError {
  override name = "ConnectionError";
  /** A connection was made, so the server may have acted on the request. */
  readonly connected: boolean;
  /** Trying again cannot help: a bad certificate, or a socket that this user may not open. */
  readonly permanent: boolean;

  constructor(message: string, details: ErrorDetails & { connected: boolean; permanent?: boolean }) {
    super("connection_failed", message, details);
    this.connected = details.connected;
    this.permanent = details.permanent ?? false;
  }
}
