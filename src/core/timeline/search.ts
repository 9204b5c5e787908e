// What an event can be found by. Every filter but time goes through the one index, so any mix of them stays fast.
import type { TimelineFilter } from "../../contract/api/timeline.ts";
import { addToIndex, type IndexEntry, lastIndexed } from "../../store/event-index.ts";
import type { Database } from "../../store/store.ts";
import { type Data, textsIn } from "./content.ts";
import { dataOf, type EventRow } from "./rows.ts";

const BATCH = 100;

function isFailure(kind: string, { exitCode }: Data): boolean {
  return /^command\.(ended|reported)$/.test(kind)
    ? exitCode !== 0
    : /(failed|denied|rejected|refused|exited)$/i.test(kind);
}

function entryOf(row: EventRow): IndexEntry {
  const { kind } = row;
  const data = dataOf(row);
  const facets = ["", `kind ${kind}`, `kind ${kind.split(".")[0]}`, `actor ${row.actor}`];
  if (isFailure(kind, data)) facets.push("failed");
  // A tag for each view, so that what is common elsewhere and rare in this one is not waded through.
  const views = [row.projectId, row.machineId, row.taskId].filter((id) => id !== null);
  return {
    seq: row.seq,
    words: [row.summary, row.machineName, ...textsIn(data)].join("\n"),
    tags: [
      ...views.flatMap((id) => facets.map((facet) => `${id} ${facet}`)),
      ...textsIn([data.commandId, data.commandIds]).map((id) => `command ${id}`),
    ],
  };
}

/** Undefined if the filter needs no index. */
export function tagsFor(id: string, { kind, actor, command, failed, search }: TimelineFilter): string[][] | undefined {
  const inView = [kind?.map((each) => `kind ${each}`), actor && [`actor ${actor}`], failed && ["failed"]]
    .filter((facets) => Array.isArray(facets))
    .map((facets) => facets.map((facet) => `${id} ${facet}`));
  if (inView.length === 0 && command === undefined && search === undefined) return undefined;
  return [...(inView.length > 0 ? inView : [[`${id} `]]), ...(command ? [[`command ${command}`]] : [])];
}

/** When it resolves, every event from before the call can be found. */
export async function indexEvents(database: Database): Promise<void> {
  for (;;) {
    const added = await database.transaction().execute(async (db) => {
      const waiting = db
        .selectFrom("events")
        .selectAll()
        .where("seq", ">", await lastIndexed(db));
      const rows = await waiting.orderBy("seq").limit(BATCH).execute();
      await addToIndex(db, rows.map(entryOf));
      return rows.length;
    });
    if (added < BATCH) return;
    await new Promise(setImmediate);
  }
}
