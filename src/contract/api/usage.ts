import { z } from "zod";
import { MachineState } from "./machines.ts";
import type { Routes } from "./route.ts";
import { Moment } from "./timeline.ts";
import { duration, Flag, LabelFilter, PageQuery, page, Reference, size, Time } from "./values.ts";

export const Amounts = z
  .object({
    cpuSeconds: z.number().describe("Time on a core. Waiting is free."),
    memoryByteSeconds: z.number().describe("Memory in use while awake, without cache."),
    storedByteSeconds: z.number().describe("Its disk and its snapshots, in any state."),
    trafficBytes: z.number().describe("Through the gateway, both ways."),
    cost: z.number().describe("At the prices that held at the time."),
  })
  .meta({ id: "Amounts" });
export type Amounts = z.output<typeof Amounts>;

const UsageFilter = z.strictObject({
  machine: Reference.optional().describe("A name or an id, also of a deleted machine."),
  task: Reference.optional(),
  label: LabelFilter.optional(),
  allProjects: Flag.default(false).describe("For the operator."),
  since: Moment.optional().describe("By default, the start of this month in UTC."),
  until: Moment.optional(),
});
export type UsageFilter = z.output<typeof UsageFilter>;

export const UsageQuery = UsageFilter.extend({
  by: z
    .string()
    .regex(/^(machine|task|project|label:[A-Za-z0-9][\w./-]{0,62})$/, "must be machine, task, project or label:KEY")
    .default("machine"),
  ...PageQuery.shape,
});
export type UsageQuery = z.output<typeof UsageQuery>;

const Period = z.object({ since: Time, until: Time, currency: z.string() });

export const UsageReport = page(
  Amounts.extend({
    key: z.string().describe("An id, or the label's value, which is empty for machines without it."),
    name: z.string().describe("A machine's or a project's name, or else the key."),
  }),
)
  .extend({ ...Period.shape, total: Amounts })
  .meta({ id: "UsageReport" });
export type UsageReport = z.output<typeof UsageReport>;

export const SeriesQuery = UsageFilter.extend({
  step: duration(60).optional().describe("By default, a round one that gives at most 200 points."),
});
export type SeriesQuery = z.output<typeof SeriesQuery>;

export const UsageSeries = Period.extend({
  step: z.number().describe("Seconds."),
  points: z.array(Amounts.extend({ time: Time.describe("Its start: a multiple of `step`.") })),
}).meta({ id: "UsageSeries" });
export type UsageSeries = z.output<typeof UsageSeries>;

export const LiveUsage = z
  .object({
    currency: z.string(),
    machines: z.array(
      z.object({
        id: z.string(),
        name: z.string(),
        project: z.string(),
        state: MachineState,
        cores: z.number().describe("How many it kept busy."),
        memory: z.int(),
        memoryLimit: z.int(),
        pids: z.int(),
        stored: z.int(),
        trafficPerSecond: z.number(),
        costPerHour: z.number().describe("If it went on like this."),
      }),
    ),
  })
  .meta({ id: "LiveUsage" });
export type LiveUsage = z.output<typeof LiveUsage>;

const Money = z.number().min(0).max(1e12);

export const Prices = z
  .strictObject({
    currency: z.string().regex(/^[A-Za-z]{1,16}$/, "must be 1 to 16 letters, such as USD or credits"),
    cpuHour: Money,
    memoryGibHour: Money,
    storageGibMonth: Money.describe("A month is 30 days."),
    trafficGib: Money,
  })
  .meta({ id: "Prices" });
export type Prices = z.output<typeof Prices>;

export const QuotaLimits = z.object({
  machines: z.int().nullable().describe("In any state."),
  cpus: z.number().nullable().describe("The limits of running and sleeping machines, added up."),
  memory: z.int().nullable().describe("The same, in bytes."),
  stored: z.int().nullable().describe("Bytes. Past it, no machine is made."),
  budget: z.number().nullable().describe("Cost in a calendar month, in UTC. Past it, machines sleep."),
});
export type QuotaLimits = z.output<typeof QuotaLimits>;

export const SetQuota = z
  .strictObject({
    machines: z.int().min(0).nullable(),
    cpus: z.number().min(0).nullable(),
    memory: size(0).nullable(),
    stored: size(0).nullable(),
    budget: Money.nullable(),
  })
  .partial()
  .meta({ id: "SetQuota", description: "Null lifts a limit, and one that is left out stays." });
export type SetQuota = z.output<typeof SetQuota>;

export const Quota = z
  .object({ currency: z.string(), limits: QuotaLimits, used: z.record(QuotaLimits.keyof(), z.number()) })
  .meta({ id: "Quota" });
export type Quota = z.output<typeof Quota>;

export const usageRoutes = {
  getUsage: {
    method: "GET",
    path: "/v1/usage",
    summary: "What was used and what it cost, by machine, task, label or project",
    query: UsageQuery,
    response: UsageReport,
  },
  getUsageSeries: {
    method: "GET",
    path: "/v1/usage/series",
    summary: "Usage over time",
    query: SeriesQuery,
    response: UsageSeries,
  },
  getLiveUsage: {
    method: "GET",
    path: "/v1/usage/live",
    summary: "What each running or sleeping machine uses, measured over the next half second",
    query: UsageFilter.pick({ label: true, allProjects: true }),
    response: LiveUsage,
  },
  getPrices: { method: "GET", path: "/v1/prices", summary: "The prices", response: Prices },
  setPrices: {
    method: "PATCH",
    path: "/v1/prices",
    summary: "Set prices from now on. For the operator",
    body: Prices.partial(),
    response: Prices,
  },
  getQuota: { method: "GET", path: "/v1/quota", summary: "The project's limits, and what it uses", response: Quota },
  setQuota: {
    method: "PATCH",
    path: "/v1/quota",
    summary: "Change the project's limits. For the operator",
    body: SetQuota,
    response: Quota,
  },
} as const satisfies Routes;
