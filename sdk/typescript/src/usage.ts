import type {
  LiveUsage,
  Prices,
  Quota,
  QuotaChanges,
  UsageFilter,
  UsageGrouping,
  UsageReport,
  UsageSeries,
} from "./types/usage.ts";
import type { CallOptions, Duration } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { labelQuery, type Query } from "./wire/target.ts";

export interface Usage {
  /**
   * What was used and what it cost, the dearest first.
   *
   * @example
   * const { items } = await berth.usage.report({ by: "label:team", since: "7d" });
   */
  report(options?: UsageFilter & { by?: UsageGrouping } & CallOptions): Promise<UsageReport>;
  /** The same over time, for a chart. */
  series(options?: UsageFilter & { step?: Duration } & CallOptions): Promise<UsageSeries>;
  /** What each running or sleeping machine uses, measured over the next half second. */
  live(options?: Pick<UsageFilter, "labels" | "allProjects"> & CallOptions): Promise<LiveUsage>;
  prices(options?: CallOptions): Promise<Prices>;
  /** They hold from now on. For the operator. */
  setPrices(prices: Partial<Prices> & CallOptions): Promise<Prices>;
  /** This project's limits, and what it uses of them. */
  quota(options?: CallOptions): Promise<Quota>;
  /** For the operator. */
  setQuota(changes: QuotaChanges & CallOptions): Promise<Quota>;
}

type Page = UsageReport & { nextCursor: string | null };

function queryOf({ labels, since, until, ...rest }: UsageFilter & { by?: string; step?: Duration }): Query {
  const moment = (value: UsageFilter["since"]) => (value instanceof Date ? value.toISOString() : value);
  return { ...rest, label: labelQuery(labels), since: moment(since), until: moment(until) };
}

export function usageOf(api: Api): Usage {
  return {
    async report({ signal, ...filter } = {}) {
      const query = { ...queryOf(filter), limit: 1000 };
      const { nextCursor, ...report } = await api.json<Page>("getUsage", { query, signal });
      for (let cursor = nextCursor; cursor; ) {
        // The same period as the first page had, so that the items add up to its total.
        const { since, until } = report;
        const page = await api.json<Page>("getUsage", { query: { ...query, since, until, cursor }, signal });
        report.items.push(...page.items);
        cursor = page.nextCursor;
      }
      report.items.sort((a, b) => b.cost - a.cost || b.cpuSeconds - a.cpuSeconds);
      return report;
    },
    series: ({ signal, ...filter } = {}) => api.json("getUsageSeries", { query: queryOf(filter), signal }),
    live: ({ signal, ...filter } = {}) => api.json("getLiveUsage", { query: queryOf(filter), signal }),
    prices: ({ signal } = {}) => api.json("getPrices", { signal }),
    setPrices: ({ signal, ...json }) => api.json("setPrices", { json, signal }),
    quota: ({ signal } = {}) => api.json("getQuota", { signal }),
    setQuota: ({ signal, ...json }) => api.json("setQuota", { json, signal }),
  };
}
