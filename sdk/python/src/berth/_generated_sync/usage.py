# Generated from _async/usage.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from typing_extensions import Unpack

from berth._generated_sync.part import Part
from berth._generated_api import routes
from berth._generated_api.keywords import PriceChanges, QuotaChanges, UsageFilter
from berth._generated_api.models import LiveUsage, Prices, Quota, UsageReport, UsageSeries
from berth._values import Duration, LabelFilter


class Usage(Part):
    def report(self, *, by: str | None = None, **filter: Unpack[UsageFilter]) -> UsageReport:
        """What was used and what it cost, the dearest first, `by` "machine", "task", "project" or "label:KEY"."""
        query = {**filter, "by": by, "limit": 1000}
        page = report = self._call(routes.getUsage, query=query)
        while page["nextCursor"]:
            # The same period as the first page had, so that the items add up to its total.
            query.update(since=report["since"], until=report["until"], cursor=page["nextCursor"])
            page = self._call(routes.getUsage, query=query)
            report["items"] += page["items"]
        report["items"].sort(key=lambda item: (-item["cost"], -item["cpuSeconds"]))
        return UsageReport({**report, "nextCursor": None})

    def series(self, *, step: Duration | None = None, **filter: Unpack[UsageFilter]) -> UsageSeries:
        """The same over time, for a chart."""
        return UsageSeries(self._call(routes.getUsageSeries, query={**filter, "step": step}))

    def live(self, *, labels: LabelFilter | None = None, all_projects: bool | None = None) -> LiveUsage:
        """What each running or sleeping machine uses, measured over the next half second."""
        return LiveUsage(self._call(routes.getLiveUsage, query={"labels": labels, "all_projects": all_projects}))

    def prices(self) -> Prices:
        return Prices(self._call(routes.getPrices))

    def set_prices(self, **prices: Unpack[PriceChanges]) -> Prices:
        """They hold from now on. For the operator."""
        return Prices(self._call(routes.setPrices, body=prices))

    def quota(self) -> Quota:
        """This project's limits, and what it uses of them."""
        return Quota(self._call(routes.getQuota))

    def set_quota(self, **changes: Unpack[QuotaChanges]) -> Quota:
        """None lifts a limit. For the operator."""
        return Quota(self._call(routes.setQuota, body=changes))
