import pg from "pg";
import { BerthError } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";

/** SQLSTATEs: a lost connection, a shutdown or start, a want of resources, a time limit, a standby, a deadlock. */
const PASSING = /^(08|57|53[^1]|55P03|25P03|25006|40)/;
/** A wrong password, a missing database or schema, a missing right. */
const REFUSED = /^(28|3D|3F|42501)/;

/** Whether the same might work on a new connection. What PostgreSQL did not itself say came from the network. */
export function isPassing(error: unknown): boolean {
  return !(error instanceof pg.DatabaseError) || PASSING.test(error.code ?? "");
}

/** A certificate, or its file, is as wrong at the next try. */
export const isAboutTls = (error: unknown): boolean =>
  /certificate|does not support SSL|^(ENOENT|EACCES|EISDIR): /.test(messageOf(error));

/** A fault of the database as a user is told of it. A fault of the query is left as it is. */
export function explain(name: string, cause: unknown): unknown {
  const said = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
  const state = (cause instanceof pg.DatabaseError && cause.code) || "";
  if (isPassing(cause)) {
    const hint = isAboutTls(cause)
      ? "check sslmode and sslrootcert in BERTH_DATABASE_URL"
      : "try again; if it goes on, check that PostgreSQL runs where BERTH_DATABASE_URL says";
    return new BerthError("unavailable", `${name} is unavailable: ${said}`, { hint, cause });
  }
  if (REFUSED.test(state)) {
    const hint = "check the user, password and database in BERTH_DATABASE_URL; that user must own the database";
    return new BerthError("unavailable", `${name} refuses Berth: ${said}`, { hint, cause });
  }
  if (state === "53100")
    return new BerthError("disk_full", `${name} has no space left`, { hint: "free space on its disk", cause });
  return cause;
}
