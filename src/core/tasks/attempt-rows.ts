// An attempt is one command, and one way in which it has ended.
import { hash } from "node:crypto";
import { type Attempt, TASK_LIMITS } from "../../contract/api/tasks.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { timeOf } from "../pages.ts";
import type { Mask } from "../timeline/mask.ts";
import { countOf } from "./rows.ts";
import { gistOf } from "./sameness.ts";

export type AttemptRow = Row<"attempts">;
type NewAttempt = Omit<AttemptRow, "seq" | "times" | "firstAt">;

const KEPT_CHARACTERS = 1500;
const BATCH = 100;

/** A report has no `user`, so it is never counted with what Berth saw for itself. */
interface Run extends Partial<Record<"user" | "cwd" | "why" | "reason", string | null | undefined>> {
  place: Pick<AttemptRow, "taskId" | "machineId" | "machineName" | "commandId" | "lastAt">;
  line: string;
  exitCode: number | null;
  /** Its output, and then the streams by which two failures are compared. */
  outputs: string[];
}

export function describeAttempt(mask: Mask, run: Run): NewAttempt {
  const { place, exitCode } = run;
  const outcome = exitCode === 0 ? "succeeded" : exitCode === null ? "interrupted" : "failed";
  const [cwd = null, why = null, reason = null] = [run.cwd, run.why, run.reason].map(
    (text) => text && mask.apply(text),
  );
  const line = mask.apply(run.line);
  const [output = "", ...streams] = run.outputs.map((text) => mask.apply(text));
  const gists =
    outcome === "failed" ? streams.map((text) => gistOf(text, place.machineName).slice(-KEPT_CHARACTERS)) : [];
  return {
    ...place,
    commandHash: hash("sha256", JSON.stringify([line, cwd, run.user]), "base64url"),
    endingHash: hash("sha256", JSON.stringify([exitCode, gists]), "base64url"),
    outcome,
    exitCode,
    command: (line.length > KEPT_CHARACTERS ? `${line.slice(0, KEPT_CHARACTERS)}...` : line).toWellFormed(),
    cwd,
    why,
    reason,
    output: output.trimEnd().slice(-KEPT_CHARACTERS).toWellFormed(),
  };
}

/** The oldest go. Reports, which a guest can make at will, and then successes go first while they take over half of the room. */
async function makeRoom(db: Database, taskId: string): Promise<void> {
  const all = db.selectFrom("attempts").select("seq").where("taskId", "=", taskId);
  if ((await countOf(all)) < TASK_LIMITS.attempts) return;
  let crowd = all;
  for (const narrow of [() => crowd.where("commandId", "is", null), () => crowd.where("outcome", "=", "succeeded")]) {
    if ((await countOf(narrow())) > TASK_LIMITS.attempts / 2) crowd = narrow();
  }
  await db.deleteFrom("attempts").where("seq", "in", crowd.orderBy("lastAt").limit(BATCH)).execute();
}

/** Returns the attempt that it repeats, as that stood before. */
export async function addAttempt(db: Database, attempt: NewAttempt): Promise<AttemptRow | undefined> {
  const { taskId, commandHash, endingHash, lastAt } = attempt;
  const earlier = await db
    .selectFrom("attempts")
    .selectAll()
    .where((where) => where.and({ taskId, commandHash, endingHash }))
    .executeTakeFirst();
  if (earlier) {
    const latest = lastAt >= earlier.lastAt && { ...attempt, why: attempt.why ?? earlier.why };
    await db
      .updateTable("attempts")
      .set({ ...latest, times: earlier.times + 1 })
      .where("seq", "=", earlier.seq)
      .execute();
  } else {
    await makeRoom(db, taskId);
    await db
      .insertInto("attempts")
      .values({ ...attempt, times: 1, firstAt: lastAt })
      .execute();
  }
  return earlier;
}

export function presentAttempt(row: AttemptRow): Attempt {
  const { seq, taskId, commandHash, endingHash, firstAt, lastAt, ...shown } = row;
  return { ...shown, firstAt: timeOf(firstAt), lastAt: timeOf(lastAt) };
}
