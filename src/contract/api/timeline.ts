import { z } from "zod";
import { parseDuration } from "../units.ts";
import { lines, type Routes } from "./route.ts";
import { Flag, PageQuery, page, Reference, Time, text } from "./values.ts";

const link = (of: string) => z.string().nullable().describe(`The hash of ${of} event before. Null for its first.`);

export const TimelineEvent = z
  .object({
    version: z.literal(1),
    cursor: z.string().describe("Pass it to read on from this event, in any view of the project."),
    time: Time.describe("When the server recorded it."),
    kind: z.string().describe("`noun.verb`. docs/timeline.md lists them, and more will be added."),
    actor: z.string().describe("`key:NAME`, `ssh:NAME`, `preview:ACCESS`, `root`, or `berth` for the server itself."),
    summary: z.string().describe("One line of plain text, with no control characters."),
    projectId: z.string(),
    machineId: z.string().nullable(),
    machineName: z.string().nullable(),
    taskId: z.string().nullable(),
    data: z.record(z.string(), z.unknown()).describe("Depends on the kind. Its text may be a guest's."),
    previous: z.object({ project: link("the project's"), machine: link("the machine's"), task: link("the task's") }),
    hash: z.string().describe("SHA-256 of every field but this and `cursor`, as canonical JSON (RFC 8785)."),
  })
  .meta({ id: "TimelineEvent" });
export type TimelineEvent = z.output<typeof TimelineEvent>;

/** Comes out as milliseconds since the epoch. */
export const Moment = z
  .string()
  .transform((value, context) => {
    const ago = parseDuration(value);
    if (ago !== undefined) return Math.max(0, Math.round(Date.now() - ago * 1000));
    if (z.union([z.iso.datetime({ offset: true }), z.iso.date()]).safeParse(value).success) return Date.parse(value);
    const message = "must be a duration such as 10m or 2d, or a time such as 2026-01-31T09:00:00Z";
    context.addIssue({ code: "custom", message });
    return z.NEVER;
  })
  .describe("An RFC 3339 time, or a duration before now.");

const Kinds = z
  .preprocess(
    (value) => [value].flat().flatMap((each) => (typeof each === "string" ? each.split(",") : each)),
    z.array(z.string().regex(/^[a-z]\w{0,31}(\.\w{1,32}){0,2}$/, "must be such as command or command.ended")).max(32),
  )
  .describe("A kind, or its first word. Repeat it for any of several.");

export const TimelineScope = z.strictObject({
  machine: Reference.optional().describe("A name or an id, also of a deleted machine."),
  task: Reference.optional().describe("With neither this nor `machine`, the whole project's."),
});
export type TimelineScope = z.output<typeof TimelineScope>;

export const TimelineFilter = TimelineScope.extend({
  kind: Kinds.optional(),
  actor: text(300).min(1).optional(),
  command: Reference.optional().describe("A command's id: its own events, and what happened while it ran."),
  failed: Flag.optional().describe("If true, only failures and denials."),
  search: text(256).min(1, "must not be empty").optional().describe("Words that must all appear. It is plain text."),
  since: Moment.optional(),
  until: Moment.optional(),
  cursor: PageQuery.shape.cursor.describe("Go on from an event's `cursor`, or from a page's."),
});
export type TimelineFilter = z.output<typeof TimelineFilter>;

export const TimelineQuery = TimelineFilter.extend({
  order: z.enum(["oldest", "newest"]).default("oldest").describe("Which come first."),
  limit: PageQuery.shape.limit,
});
export type TimelineQuery = z.output<typeof TimelineQuery>;

export const TimelinePage = page(TimelineEvent).extend({
  latestCursor: z.string().describe("The timeline's end when this was read. What happens next comes after it."),
});
export type TimelinePage = z.output<typeof TimelinePage>;

export const VerifyQuery = TimelineScope.extend({
  anchor: z
    .string()
    .regex(/^[0-9a-f]{64}$/, "must be an event's hash, of 64 hexadecimal digits")
    .optional()
    .describe("A hash that you noted earlier, which must still be in the chain."),
});
export type VerifyQuery = z.output<typeof VerifyQuery>;

export const Verification = z
  .object({
    intact: z.boolean(),
    chain: z.string().describe("The id of the machine, the task or the project whose chain was checked."),
    events: z.int().describe("How many were found sound."),
    expired: z.int().describe("How many came before those, and were removed by retention."),
    head: z.string().nullable().describe("The hash of the last sound one. Keep it elsewhere, as an `anchor`."),
    problem: z.string().nullable(),
  })
  .meta({ id: "Verification" });
export type Verification = z.output<typeof Verification>;

export const timelineRoutes = {
  listEvents: {
    method: "GET",
    path: "/v1/timeline",
    summary: "A page of a machine's, a task's or the project's events. A page of large events may be short",
    query: TimelineQuery,
    response: TimelinePage,
  },
  streamEvents: {
    method: "GET",
    path: "/v1/timeline/stream",
    summary: "The same events as JSON Lines, oldest first: an export, or with `follow` a live feed",
    query: TimelineFilter.extend({ follow: Flag.default(false) }),
    response: lines(TimelineEvent),
  },
  verifyTimeline: {
    method: "GET",
    path: "/v1/timeline/verify",
    summary: "Check a timeline's hash chain",
    query: VerifyQuery,
    response: Verification,
  },
} as const satisfies Routes;
