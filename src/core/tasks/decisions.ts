import { type Decide, type Decision, TASK_LIMITS } from "../../contract/api/tasks.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, idFor } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { mapPage, readPage } from "../pages.ts";
import { redacted } from "./redact.ts";
import { authorOf, countOf, findTask, presentAuthor, recordInTask, shortPage, taskIsFull } from "./rows.ts";

export function presentDecision(row: Row<"taskDecisions">): Decision {
  return { id: row.id, text: row.text, why: row.why, rejected: fromJson(row.rejected), ...presentAuthor(row) };
}

export function decisionsOf(db: Database, taskId: string) {
  return db.selectFrom("taskDecisions").selectAll().where("taskId", "=", taskId);
}

export async function decide(core: Core, caller: Caller, reference: string, input: Decide): Promise<Decision> {
  const view = await findTask(core, caller, reference, "operate");
  const [text, why, rejected] = await redacted(core, caller.projectId, [
    input.text,
    input.why,
    input.rejected ?? [],
  ] as const);
  const id = idFor(caller, "decision");
  const row = await core.db.transaction().execute(async (db) => {
    const all = decisionsOf(db, view.task.id);
    const retried = await all.where("id", "=", id).executeTakeFirst();
    if (retried) return retried;
    if ((await countOf(all)) >= TASK_LIMITS.decisions) throw taskIsFull(`${TASK_LIMITS.decisions} decisions`);
    await recordInTask(core, db, caller, view, { kind: "decision.made", data: { text, why, rejected } });
    const author = authorOf(caller, view.task.id, view.machine);
    return db
      .insertInto("taskDecisions")
      .values({ id, ...author, text, why, rejected: toJson(rejected), createdAt: Date.now() })
      .returningAll()
      .executeTakeFirstOrThrow();
  });
  await core.store.flush();
  return presentDecision(row);
}

export async function listDecisions(
  core: Core,
  caller: Caller,
  reference: string,
  query: PageQuery,
): Promise<Page<Decision>> {
  const { task } = await findTask(core, caller, reference, "read");
  const page = shortPage(query);
  const rows = decisionsOf(core.db, task.id);
  return mapPage(await readPage(rows, page), presentDecision);
}
