import { sql } from "kysely";
import type { SeriesQuery, UsageFilter, UsageQuery, UsageReport, UsageSeries } from "../../contract/api/usage.ts";
import { ID_PATTERN } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatDuration } from "../../contract/units.ts";
import { labelValue } from "../../store/store.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpMachine } from "../machines/rows.ts";
import { timeOf } from "../pages.ts";
import { add, DAY, floorTo, HOUR, MEASURES, MINUTE, NOTHING, startOfMonth } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";
import { readMeters } from "./meter.ts";
import { type Selection, sumUsage } from "./spans.ts";

const STEPS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const [USUAL_POINTS, MAX_POINTS] = [200, 1500];
const FRESH_MS = 1000;

/** Undefined for all. */
export function projectOf(caller: Caller, { allProjects }: Pick<UsageFilter, "allProjects">): string | undefined {
  if (!allProjects) return caller.projectId;
  requireOperator(caller, "read");
  return undefined;
}

/** A name means the machine that has it now, or else the last that had it. */
async function machineIdOf({ db }: Core, projectId: string, reference: string): Promise<string> {
  const accounts = db.selectFrom("usageAccounts").select("machineId as id").where("projectId", "=", projectId);
  const former = accounts.where(ID_PATTERN.test(reference) ? "machineId" : "machineName", "=", reference);
  const found =
    (await lookUpMachine(db, projectId, reference)) ??
    (await former.orderBy("createdAt", "desc").limit(1).executeTakeFirst());
  if (found) return found.id;
  throw new BerthError("not_found", `there is no machine ${JSON.stringify(reference)}, nor usage of one`, {
    hint: "`berth usage` lists this month's machines, with those that are deleted",
    field: "machine",
  });
}

/** Also reads the meters of what is running, so that the answer is up to this moment. */
async function select(core: Core, caller: Caller, filter: UsageFilter): Promise<Selection> {
  const projectId = projectOf(caller, filter);
  const machineId = filter.machine && (await machineIdOf(core, caller.projectId, filter.machine));
  const running = await core.db
    .selectFrom("machines")
    .leftJoin("meters", "machineId", "id")
    .select(["id", "readAt"])
    .where("desired", "=", "running")
    .where((where) => where.and({ ...(projectId && { projectId }), ...(machineId && { id: machineId }) }))
    .execute();
  const stale = running.filter(({ readAt }) => machineId || Date.now() - (readAt ?? 0) > FRESH_MS);
  await readMeters(
    core,
    stale.map((row) => row.id),
  );

  // A reading may end just after the instant at which it was taken.
  const now = Date.now() + 1;
  const { since = startOfMonth((filter.until ?? now) - 1), until = now } = filter;
  if (since < until)
    return {
      since,
      until: Math.max(since + 1, Math.min(until, now)),
      projectId,
      machineId,
      taskId: filter.task,
      labels: filter.label,
    };
  throw new BerthError("invalid_argument", `since (${timeOf(since)}) must be before until (${timeOf(until)})`, {
    hint: "a duration counts back from now: --since 7d --until 1d",
    field: "since",
  });
}

async function periodOf(core: Core, { since, until }: Selection) {
  return { since: timeOf(since), until: timeOf(until), currency: (await pricesOf(core.db)).currency };
}

function keysFor(by: string) {
  const column = (name: string) => sql.ref<string>(name).$castTo<string>();
  if (by === "machine") return { key: column("machineId"), name: column("machineName") };
  if (by === "task") return { key: column("taskId"), name: column("taskId") };
  if (by === "project")
    return { key: column("projectId"), name: sql<string>`(select name from projects where projects.id = "projectId")` };
  const value = sql<string>`coalesce(${labelValue(by.slice("label:".length))}, '')`;
  return { key: value, name: value };
}

/** In order of key, which does not change between pages as costs do. */
export async function getUsage(core: Core, caller: Caller, query: UsageQuery): Promise<UsageReport> {
  const selection = await select(core, caller, query);
  const all = await sumUsage(core.db, selection, keysFor(query.by));
  // The mark keeps the cursor of an empty key from being empty.
  const after = query.cursor?.slice(1);
  const rest = all.filter(({ key }) => after === undefined || key > after).sort((a, b) => (a.key < b.key ? -1 : 1));
  const items = rest.slice(0, query.limit);
  return {
    ...(await periodOf(core, selection)),
    total: all.reduce(add, NOTHING),
    items,
    nextCursor: rest.length > items.length ? `>${items.at(-1)?.key}` : null,
  };
}

export async function getUsageSeries(core: Core, caller: Caller, query: SeriesQuery): Promise<UsageSeries> {
  const selection = await select(core, caller, query);
  const length = selection.until - selection.since;
  const step = query.step
    ? Math.round(query.step * 1000)
    : (STEPS.find((size) => length / size < USUAL_POINTS) ?? length);
  const first = floorTo(selection.since, step);
  const count = Math.ceil((selection.until - first) / step);
  if (count > MAX_POINTS) {
    throw new BerthError("invalid_argument", `that would be ${count} points, and a series has at most ${MAX_POINTS}`, {
      hint: `ask for a shorter time, or a step of more than ${formatDuration(length / 1000 / (MAX_POINTS - 1))}`,
      field: "step",
    });
  }

  const points = Array.from({ length: count }, (_, at) => ({ time: timeOf(first + at * step), ...NOTHING }));
  // The database adds up all that lies within one step, so only what straddles several is spread here.
  const offset = (column: string) => sql`(${sql.ref(column)} - ${sql.lit(first)})`;
  const index = sql`${offset("clippedStart")} / ${sql.lit(step)}`;
  const inOne = sql`${index} = (${offset("clippedEnd")} - 1) / ${sql.lit(step)}`;
  const spans = await sumUsage(core.db, selection, {
    from: sql<number>`case when ${inOne} then ${index} * ${sql.lit(step)} else ${offset("clippedStart")} end`,
    to: sql<number>`case when ${inOne} then (${index} + 1) * ${sql.lit(step)} else ${offset("clippedEnd")} end`,
  });
  for (const span of spans) {
    for (
      let at = Math.floor(span.from / step), point = points[at];
      point && at * step < span.to;
      point = points[++at]
    ) {
      const share = (Math.min(span.to, (at + 1) * step) - Math.max(span.from, at * step)) / (span.to - span.from);
      for (const measure of MEASURES) point[measure] += span[measure] * share;
    }
  }
  return { ...(await periodOf(core, selection)), step: step / 1000, points };
}
