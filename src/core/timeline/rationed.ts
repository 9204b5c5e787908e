// Events that a guest or a visitor can cause at will. Nothing is ever removed from the middle of a chain, so these are
// bounded as they come in. What does not fit is counted in the database, and reported by one event.
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";
import { clip } from "./content.ts";
import { type Author, type NewEvent, record } from "./record.ts";
import { maskFor } from "./secrets.ts";

const REPORT_AFTER_MS = 60_000;
/** How many things of one noun are counted apart. */
const MAX_ABOUTS = 20;

interface Drop {
  machineId: string;
  kind: string;
  /** What to count it under, if it is dropped. */
  about?: string;
  /** How many occurrences it stands for. */
  count?: number;
}

export async function countDropped(db: Database, projectId: string, drop: Drop): Promise<void> {
  const { machineId, count = 1 } = drop;
  const [noun = ""] = drop.kind.split(".");
  const wanted = clip((await maskFor(db, projectId)).apply(drop.about ?? ""), 300);
  const counted = await db
    .selectFrom("droppedEvents")
    .select("about")
    .where((where) => where.and({ machineId, noun }))
    .execute();
  const about = counted.length < MAX_ABOUTS || counted.some((row) => row.about === wanted) ? wanted : "";
  await db
    .insertInto("droppedEvents")
    .values({ machineId, projectId, noun, about, count, since: Date.now() })
    .onConflict((conflict) =>
      conflict
        .columns(["machineId", "noun", "about"])
        .doUpdateSet((set) => ({ count: set("droppedEvents.count", "+", count) })),
    )
    .execute();
}

/** Each kind of each machine has an allowance of its own, so that none hides another. */
export function recordRationed(core: Core, db: Database, by: Author, event: NewEvent & Drop): Promise<void> {
  const fits = core.timeline.allowance.take(`${event.machineId} ${event.kind}`);
  return fits ? record(db, by, event) : countDropped(db, by.projectId, event);
}

/** Reports a machine's drops now, or without one, those of any machine that have waited for a minute. */
export async function reportDropped(core: Core, machineId?: string): Promise<void> {
  const waiting = core.db.selectFrom("droppedEvents").select(["projectId", "machineId", "noun"]).distinct();
  const due = machineId
    ? waiting.where("machineId", "=", machineId)
    : waiting.where("since", "<", Date.now() - REPORT_AFTER_MS);
  for (const group of await due.execute()) {
    await core.db.transaction().execute(async (db) => {
      const taken = db.deleteFrom("droppedEvents").where((where) => where.and(group));
      const rows = await taken.returningAll().execute();
      if (rows.length === 0) return;
      const among = rows.filter(({ about }) => about).map(({ about, count }) => ({ about, count }));
      const data = {
        count: rows.reduce((sum, { count }) => sum + count, 0),
        since: timeOf(Math.min(...rows.map(({ since }) => since))),
        among: among.sort((a, b) => b.count - a.count),
      };
      await record(db, system(group.projectId), { kind: `${group.noun}.dropped`, machineId: group.machineId, data });
    });
  }
}
