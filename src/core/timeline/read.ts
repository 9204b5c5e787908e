// Pages and streams of events. A cursor is an event's `seq`, and means the same in every view of a project.
import { setTimeout as sleep } from "node:timers/promises";
import type { TimelineEvent, TimelineFilter, TimelinePage, TimelineQuery } from "../../contract/api/timeline.ts";
import { BerthError } from "../../contract/errors.ts";
import { requireCapability } from "../../contract/tiers.ts";
import { MiB } from "../../contract/units.ts";
import { searchIndex } from "../../store/event-index.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { cursorOf } from "../pages.ts";
import { catchUp } from "./catch-up.ts";
import { type EventRow, presentEvent } from "./rows.ts";
import { chainOf, eventsIn, findScope, type Scope } from "./scope.ts";
import { indexEvents, tagsFor } from "./search.ts";

const PAGE_LENGTH = 2 * MiB;
const STREAM_BATCH = 200;
const POLL_MS = 200;

/** Both ends are exclusive. */
interface Window {
  above: number;
  below: number;
  newestFirst: boolean;
  limit: number;
}

export async function latestSeq(db: Database, projectId: string): Promise<number> {
  const events = db.selectFrom("events").select("seq").where("projectId", "=", projectId);
  const last = await events.orderBy("seq", "desc").limit(1).executeTakeFirst();
  return last?.seq ?? (await chainOf(db, projectId))?.baseSeq ?? 0;
}

async function firstSeqFrom(db: Database, time: number): Promise<number> {
  const later = db.selectFrom("events").select("seq").where("time", ">=", time);
  return (await later.orderBy("time").orderBy("seq").limit(1).executeTakeFirst())?.seq ?? Number.MAX_SAFE_INTEGER;
}

async function rowsIn(db: Database, scope: Scope, filter: TimelineFilter, window: Window): Promise<EventRow[]> {
  const { newestFirst, limit } = window;
  const above = Math.max(window.above, filter.since === undefined ? 0 : (await firstSeqFrom(db, filter.since)) - 1);
  const below = Math.min(window.below, filter.until === undefined ? Infinity : await firstSeqFrom(db, filter.until));
  const events = eventsIn(db, scope)
    .selectAll()
    .orderBy("seq", newestFirst ? "desc" : "asc");
  const tags = tagsFor(scope.id, filter);
  if (!tags) return events.where("seq", ">", above).where("seq", "<", below).limit(limit).execute();

  await indexEvents(db);
  return db
    .transaction()
    .setAccessMode("read only")
    .execute(async (transaction) => {
      const found = await searchIndex(transaction, { text: filter.search, tags, above, below, newestFirst, limit });
      return found.length === 0 ? [] : (await transaction.executeQuery(events.where("seq", "in", found))).rows;
    });
}

/** Reading on from a cursor promises that nothing is skipped, so one that cannot keep that promise is refused. */
async function checkCursor(db: Database, scope: Scope, cursor: number, latest: number): Promise<void> {
  const refuse = (message: string): BerthError =>
    new BerthError("conflict", message, { hint: "read again without a cursor", field: "cursor" });
  if (cursor > latest) throw refuse("cursor is past the end: it is another project's, or a back-up was restored since");
  if (cursor < ((await chainOf(db, scope.id))?.baseSeq ?? 0)) throw refuse("events after this cursor have expired");
}

/** An empty answer would say that nothing happened. */
async function checkTierShows(db: Database, { id }: Scope, { kind }: TimelineFilter): Promise<void> {
  const [only = "", ...more] = kind ?? [];
  const [capability, doing] =
    only === "file.changed"
      ? (["changedFiles", "show which files changed"] as const)
      : (["programs", "show which programs started"] as const);
  if (more.length > 0 || !/^(file\.changed$|program\b)/.test(only)) return;
  const machine = await db.selectFrom("machines").select("isolation").where("id", "=", id).executeTakeFirst();
  if (machine) requireCapability(machine.isolation, capability, { doing, field: "kind" });
}

export async function listEvents(core: Core, caller: Caller, query: TimelineQuery): Promise<TimelinePage> {
  const scope = await findScope(core, caller, query);
  const cursor = cursorOf(query);
  await checkTierShows(core.db, scope, query);
  await catchUp(core, scope);
  const latest = await latestSeq(core.db, scope.projectId);
  const newestFirst = query.order === "newest";
  if (cursor !== undefined && !newestFirst) await checkCursor(core.db, scope, cursor, latest);
  const rows = await rowsIn(core.db, scope, query, {
    above: newestFirst ? 0 : (cursor ?? 0),
    below: Math.min(latest + 1, newestFirst ? (cursor ?? Infinity) : Infinity),
    newestFirst,
    limit: query.limit + 1,
  });

  const items: TimelineEvent[] = [];
  let length = 0;
  for (const row of rows) {
    if (items.length === query.limit || length > PAGE_LENGTH) break;
    items.push(presentEvent(row));
    length += row.data.length;
  }
  const nextCursor = items.length < rows.length ? (items.at(-1)?.cursor ?? null) : null;
  return { items, nextCursor, latestCursor: String(latest) };
}

/** Oldest first. Other requests get their turn between batches. */
export async function* eventsBetween(
  db: Database,
  scope: Scope,
  filter: TimelineFilter,
  range: { after: number; through: number },
): AsyncGenerator<TimelineEvent> {
  const window = { above: range.after, below: range.through + 1, newestFirst: false, limit: STREAM_BATCH };
  for (;;) {
    const rows = await rowsIn(db, scope, filter, window);
    yield* rows.map(presentEvent);
    if (rows.length < STREAM_BATCH) return;
    window.above = rows.at(-1)?.seq ?? range.through;
    await new Promise(setImmediate);
  }
}

async function checkKeyStands(db: Database, { keyId }: Caller): Promise<void> {
  if (!keyId || (await db.selectFrom("apiKeys").select("id").where("id", "=", keyId).executeTakeFirst())) return;
  throw new BerthError("unauthenticated", "this API key was revoked", { hint: "follow the timeline with another" });
}

/** Whether a machine is gone, and its last changes to files are recorded. */
async function hasEnded(db: Database, { view, id }: Scope): Promise<boolean> {
  if (view !== "machine" || (await db.selectFrom("machines").select("id").where("id", "=", id).executeTakeFirst()))
    return false;
  return !(await db
    .selectFrom("surveys")
    .select("diskId")
    .where("machineId", "=", id)
    .where("open", "=", 1)
    .executeTakeFirst());
}

/** A wrong request fails here. With `follow`, the stream ends only with its machine, or at `until`. */
export async function streamEvents(
  core: Core,
  caller: Caller,
  query: TimelineFilter & { follow: boolean },
  signal?: AbortSignal,
): Promise<AsyncIterable<TimelineEvent>> {
  const { db } = core;
  const scope = await findScope(core, caller, query);
  const cursor = cursorOf(query);
  await checkTierShows(db, scope, query);
  await catchUp(core, scope);
  if (cursor !== undefined) await checkCursor(db, scope, cursor, await latestSeq(db, scope.projectId));

  return (async function* events() {
    for (let after = cursor ?? 0; !signal?.aborted; ) {
      // Judged before the read, so that the read holds the last events.
      const isLast = !query.follow || Date.now() > (query.until ?? Infinity) || (await hasEnded(db, scope));
      const through = await latestSeq(db, scope.projectId);
      if (through > after) yield* eventsBetween(db, scope, query, { after, through });
      if (isLast) return;
      after = through;
      // The database is asked, since the next event may come through another server.
      await sleep(POLL_MS);
      await checkKeyStands(db, caller);
    }
  })();
}
