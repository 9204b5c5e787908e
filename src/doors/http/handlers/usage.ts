import { usageRoutes } from "../../../contract/api/usage.ts";
import { pricesOf } from "../../../core/usage/ledger.ts";
import { getLiveUsage } from "../../../core/usage/live.ts";
import { setPrices } from "../../../core/usage/prices.ts";
import { getQuota, setQuota } from "../../../core/usage/quotas.ts";
import { getUsage, getUsageSeries } from "../../../core/usage/report.ts";
import { implement } from "../endpoint.ts";

export const usage = implement(usageRoutes, {
  getUsage: ({ core, caller, query }) => getUsage(core, caller, query),
  getUsageSeries: ({ core, caller, query }) => getUsageSeries(core, caller, query),
  getLiveUsage: ({ core, caller, query }) => getLiveUsage(core, caller, query),
  getPrices: ({ core }) => pricesOf(core.db),
  setPrices: ({ core, caller, body }) => setPrices(core, caller, body),
  getQuota: ({ core, caller }) => getQuota(core, caller),
  setQuota: ({ core, caller, body }) => setQuota(core, caller, body),
});
