// What a brief says of the task's own memory. A long field is clipped, so that one item cannot crowd out the rest.
import type { OnceRun } from "../../contract/api/tasks.ts";
import type { Core } from "../core.ts";
import type { AttemptRow } from "./attempt-rows.ts";
import { membersOf } from "./branches.ts";
import type { SectionMaker } from "./brief.ts";
import type { Section } from "./budget.ts";
import { branchSeenBy, lookUpCheckpoint } from "./checkpoints.ts";
import { decisionsOf, presentDecision } from "./decisions.ts";
import { presentRun, runsOf } from "./once-rows.ts";
import { countOf } from "./rows.ts";

const MOST_ITEMS = 200;
const RECENT_SUCCESSES = 8;

function clip(text: string, most: number): string {
  const flat = text
    .slice(0, most * 2)
    .trim()
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean)
    .join(" | ");
  return flat.length > most ? `${flat.slice(0, most).toWellFormed()}...` : flat;
}

export const prompt: SectionMaker = async (_core, { task }) => {
  const items = task.prompt?.trim().replaceAll("\t", "  ").split(/\r?\n/) ?? [];
  return { title: "Prompt", noun: "prompt", prose: true, weight: 4, items };
};

/** Apart from the prompt, since a machine may have written it. */
export const outcome: SectionMaker = async (_core, { task }) => {
  const items = task.outcome === null ? [] : [clip(task.outcome, 1000)];
  return { title: "Ended with", noun: "outcome", prose: true, weight: 1, items };
};

export const lastCheckpoint: SectionMaker = async (core, view) => {
  const { version, diskLacks } = await branchSeenBy(core.db, view);
  const row = await lookUpCheckpoint(core.db, view.task.id, version);
  const facts = [
    `version ${version}`,
    row?.snapshotId && `disk ${row.snapshotId}`,
    diskLacks && "this disk may lack its files",
  ];
  const title = `Last checkpoint (${facts.filter(Boolean).join(", ")})`;
  const items = row ? [...(row.note ? [clip(row.note, 300)] : []), row.data] : [];
  return { title, noun: "checkpoint", prose: true, weight: 5, items };
};

export const decisions: SectionMaker = async (core, { task }) => {
  const all = decisionsOf(core.db, task.id);
  const items = (await all.orderBy("seq", "desc").limit(MOST_ITEMS).execute()).map((row) => {
    const { text, why, rejected } = presentDecision(row);
    const turnedDown = rejected.length > 0 ? ` Turned down: ${clip(rejected.join("; "), 400)}` : "";
    return `${clip(text, 400)} (why: ${clip(why, 400)})${turnedDown}`;
  });
  return { title: "Decisions, newest first", noun: "decisions", weight: 3, items, total: await countOf(all) };
};

function commandOf({ command, cwd }: AttemptRow): string {
  return `\`${clip(command, 200)}\`${cwd ? ` in ${clip(cwd, 80)}` : ""}`;
}

/** Those that have not been followed by a success of the same command come first. */
export const failures: SectionMaker = async (core, { task }) => {
  const all = core.db.selectFrom("attempts").where("taskId", "=", task.id).where("outcome", "!=", "succeeded");
  const rows = await all
    .selectAll()
    .select((row) =>
      row
        .exists(
          row
            .selectFrom("attempts as later")
            .select("later.seq")
            .where("later.taskId", "=", task.id)
            .where("later.outcome", "=", "succeeded")
            .whereRef("later.commandHash", "=", "attempts.commandHash")
            .whereRef("later.lastAt", ">=", "attempts.lastAt"),
        )
        .as("mended"),
    )
    .orderBy("mended")
    .orderBy("lastAt", "desc")
    .limit(MOST_ITEMS)
    .execute();
  const items = rows.map((row) => {
    const how = [row.exitCode === null ? "interrupted" : `exit ${row.exitCode}`, row.times > 1 && `${row.times} times`];
    const start = `${commandOf(row)}: ${how.filter(Boolean).join(", ")}`;
    if (row.mended) return `${start}; it has succeeded since`;
    const lastLines = row.output.split("\n").filter(Boolean).slice(-3).join("\n").slice(-240).toWellFormed();
    return [start, clip(row.reason ?? "", 120), clip(lastLines, 260)].filter(Boolean).join(": ");
  });
  return { title: "Failures", noun: "failures", weight: 3, items, total: await countOf(all) };
};

export const successes: SectionMaker = async (core, { task }) => {
  const rows = await core.db
    .selectFrom("attempts")
    .selectAll()
    .where((where) => where.and({ taskId: task.id, outcome: "succeeded" }))
    .orderBy("lastAt", "desc")
    .limit(RECENT_SUCCESSES)
    .execute();
  return { title: "Latest successes", noun: "successes", weight: 0.5, items: rows.map(commandOf) };
};

async function keys(
  core: Core,
  taskId: string,
  done: boolean,
  show: (run: OnceRun) => string,
): Promise<Pick<Section, "items" | "total">> {
  const all = runsOf(core.db, taskId).where((eb) => {
    const isDone = eb.or([eb("onceRuns.state", "=", "done"), eb(eb.fn.coalesce("exitCode", eb.lit(1)), "=", 0)]);
    return done ? isDone : eb.not(isDone);
  });
  const rows = await all.orderBy("onceRuns.seq", "desc").limit(MOST_ITEMS).execute();
  return { items: rows.map((row) => show(presentRun(row))), total: await countOf(all) };
}

export const unsettledKeys: SectionMaker = async (core, { task }) => ({
  title: "Begun once and not done; check before trying again",
  noun: "unsettled keys",
  weight: 2,
  ...(await keys(
    core,
    task.id,
    false,
    ({ key, state, reason }) => `${key}: ${state}${reason ? ` (${clip(reason, 160)})` : ""}`,
  )),
});

export const finishedKeys: SectionMaker = async (core, { task }) => ({
  title: "Done once; do not repeat",
  noun: "finished keys",
  weight: 2,
  ...(await keys(core, task.id, true, ({ key, result }) =>
    result === null ? key : `${key}: ${clip(JSON.stringify(result), 120)}`,
  )),
});

export const otherBranches: SectionMaker = async (core, view) => {
  const own = await branchSeenBy(core.db, view);
  const alive = new Set((await membersOf(core.db, view.task.id)).map(({ branchId }) => branchId));
  const all = core.db
    .selectFrom("branches")
    .innerJoin("checkpoints", (join) =>
      join.onRef("checkpoints.taskId", "=", "branches.taskId").onRef("checkpoints.version", "=", "branches.version"),
    )
    .where("branches.taskId", "=", view.task.id)
    .where("branches.version", "!=", own.version)
    .where("movedAt", ">", 0);
  const rows = await all
    .select(["branches.id", "branches.version", "machineName", "note"])
    .orderBy("movedAt", "desc")
    .limit(MOST_ITEMS)
    .execute();
  const items = rows.map(({ id, version, machineName, note }) => {
    const where = machineName ? ` in ${machineName}${alive.has(id) ? "" : " (gone)"}` : "";
    return `version ${version}${where}${note ? `: ${clip(note, 160)}` : ""}`;
  });
  return { title: "Checkpoints of other branches", noun: "branches", weight: 1, items, total: await countOf(all) };
};
