// A key's one run in a task. It is a command's, which Berth watches, or a function's, whose asker holds a lease.
import { randomUUID } from "node:crypto";
import { type OnceRun, TASK_LIMITS } from "../../contract/api/tasks.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Author } from "../../store/tables/tasks.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import type { CommandRow } from "../commands/rows.ts";
import type { MachineRow } from "../machines/rows.ts";
import { maskFor } from "../timeline/secrets.ts";
import { authorOf, presentAuthor, taskIsFull } from "./rows.ts";

export type OnceRow = Row<"onceRuns"> & {
  commandState: CommandRow["state"] | null;
  exitCode: number | null;
  commandReason: string | null;
};

export function runsOf(db: Database, taskId: string) {
  return db
    .selectFrom("onceRuns")
    .leftJoin("commands", "commands.id", "onceRuns.commandId")
    .selectAll("onceRuns")
    .select(["commands.state as commandState", "exitCode", "commands.reason as commandReason"])
    .where("onceRuns.taskId", "=", taskId);
}

export function lookUpRun(db: Database, taskId: string, key: string): Promise<OnceRow | undefined> {
  return runsOf(db, taskId).where("onceRuns.key", "=", key).executeTakeFirst();
}

export function standingOf(row: OnceRow): Pick<OnceRun, "state" | "reason"> {
  if (row.commandState === "running") return { state: "running", reason: null };
  if (row.commandState === "interrupted") return { state: "unknown", reason: row.commandReason };
  if (row.exitCode === 0) return { state: "done", reason: null };
  if (row.exitCode !== null) return { state: "failed", reason: `it exited with ${row.exitCode}` };
  // An asker cannot renew while the server is away, so each gets a whole lease after a start.
  const lapsed = Date.now() > Math.max(row.renewedAt, performance.timeOrigin) + row.leaseMs;
  if (row.state === "running" && lapsed) return { state: "unknown", reason: "its asker fell silent" };
  return { state: row.state, reason: row.reason };
}

export function presentRun(row: OnceRow): OnceRun {
  const { taskId, key, commandId, result } = row;
  return { taskId, key, ...standingOf(row), result: result && fromJson(result), commandId, ...presentAuthor(row) };
}

/** Room for the result is taken with the claim, so that work that was done can always be reported. */
export async function insertRun(
  db: Database,
  projectId: string,
  run: Author & { key: string } & ({ commandId: string } | { holder: string; leaseMs: number }),
): Promise<void> {
  // Every machine of the task is shown its keys, and a masked one could not be named again.
  if ((await maskFor(db, projectId)).applyVault(run.key) !== run.key) {
    throw new BerthError("invalid_argument", "the key holds the value of a secret, which a task may not keep", {
      hint: "name the work in other words",
      field: "holder" in run ? "key" : "once",
    });
  }
  const { keys, bytes } = await db
    .selectFrom("onceRuns")
    .select(({ fn }) => [fn.countAll<number>().as("keys"), fn.sum<number | null>("bytes").as("bytes")])
    .where("taskId", "=", run.taskId)
    .executeTakeFirstOrThrow();
  const wanted = "holder" in run ? TASK_LIMITS.onceResultBytes : 0;
  if (keys >= TASK_LIMITS.onceKeys) throw taskIsFull(`${TASK_LIMITS.onceKeys} keys`);
  if (Number(bytes) + wanted > TASK_LIMITS.onceBytes)
    throw taskIsFull(`${formatSize(TASK_LIMITS.onceBytes)} of results`);
  const now = Date.now();
  await db
    .insertInto("onceRuns")
    .values({ id: randomUUID(), state: "running", leaseMs: 0, renewedAt: now, bytes: wanted, createdAt: now, ...run })
    .execute();
}

export function usedForOtherWork({ key, commandId }: OnceRow, field: string): BerthError {
  const first = commandId ? `; \`berth logs ${commandId}\` shows the first run` : "";
  return new BerthError("key_conflict", `key ${JSON.stringify(key)} was used in this task for different work`, {
    hint: `use another key${first}`,
    field,
  });
}

/** The command that this task ran under `key`, if it ran one. One that was interrupted is neither returned nor run again. */
export async function commandRunOnce(
  db: Database,
  taskId: string,
  key: string,
  fingerprint: string,
): Promise<CommandRow | undefined> {
  const run = await lookUpRun(db, taskId, key);
  if (!run) return undefined;
  const command = await db.selectFrom("commands").selectAll().where("id", "=", run.commandId).executeTakeFirst();
  if (command?.fingerprint !== fingerprint) throw usedForOtherWork(run, "once");
  if (command.state !== "interrupted") return command;
  const message = `the outcome of ${JSON.stringify(key)} is unknown: its one run was interrupted (${command.reason})`;
  throw new BerthError("outcome_unknown", message, {
    hint: `find out whether it took effect (\`berth logs ${command.id}\`), then: berth task settle ${taskId} ${shellWord(key)} --done, or --retry`,
    field: "once",
  });
}

/** In the transaction that adds the command. If that never starts, its row is taken back and the key is free again. */
export async function claimForCommand(
  db: Database,
  by: Caller,
  machine: MachineRow,
  command: CommandRow,
): Promise<void> {
  const { once: key } = fromJson(command.request);
  if (key) await insertRun(db, by.projectId, { ...authorOf(by, machine.taskId, machine), key, commandId: command.id });
}
