import { BerthError } from "../contract/errors.ts";

/** The connection was lost at a commit. The rows may be there, so the data that they would name must be left alone. */
export class CommitInDoubt extends BerthError {
  constructor(database: string, cause: unknown) {
    super("unavailable", `the connection to ${database} was lost, and the change may or may not have been made`, {
      hint: "look whether it was, or repeat the request with the same Idempotency-Key",
      cause,
    });
  }
}
