import type { Attempt, TriedQuery } from "../../contract/api/tasks.ts";
import type { Page } from "../../contract/api/values.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type AttemptRow, presentAttempt } from "./attempt-rows.ts";
import { fileAttempts } from "./attempts.ts";
import { createRanking } from "./ranking.ts";
import { findTask } from "./rows.ts";

const BATCH = 200;

/** A task holds a bounded number of attempts, so all are read, in batches that let other requests in. */
export async function searchAttempts(
  core: Core,
  caller: Caller,
  reference: string,
  { query, failed, limit }: TriedQuery,
): Promise<Page<Attempt>> {
  const { task } = await findTask(core, caller, reference, "read");
  await fileAttempts(core, task.id);
  const all = core.db.selectFrom("attempts").selectAll().where("taskId", "=", task.id).orderBy("seq").limit(BATCH);
  const ranking = createRanking<AttemptRow>(query);
  for (let after: number | undefined = 0; after !== undefined; await new Promise(setImmediate)) {
    const rows: AttemptRow[] = await all.where("seq", ">", after).execute();
    for (const row of rows) if (!failed || row.outcome !== "succeeded") ranking.add(row);
    after = rows[BATCH - 1]?.seq;
  }
  return { items: ranking.best().slice(0, limit).map(presentAttempt), nextCursor: null };
}
