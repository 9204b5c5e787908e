from typing_extensions import Unpack

from berth._async.part import AsyncPart
from berth._generated_api import routes
from berth._generated_api.keywords import PriceChanges, QuotaChanges, UsageFilter
from berth._generated_api.models import LiveUsage, Prices, Quota, UsageReport, UsageSeries
from berth._values import Duration, LabelFilter


class AsyncUsage(AsyncPart):
    async def report(self, *, by: str | None = None, **filter: Unpack[UsageFilter]) -> UsageReport:
        """What was used and what it cost, the dearest first, `by` "machine", "task", "project" or "label:KEY"."""
        query = {**filter, "by": by, "limit": 1000}
        page = report = await self._call(routes.getUsage, query=query)
        while page["nextCursor"]:
            # The same period as the first page had, so that the items add up to its total.
            query.update(since=report["since"], until=report["until"], cursor=page["nextCursor"])
            page = await self._call(routes.getUsage, query=query)
            report["items"] += page["items"]
        report["items"].sort(key=lambda item: (-item["cost"], -item["cpuSeconds"]))
        return UsageReport({**report, "nextCursor": None})

    async def series(self, *, step: Duration | None = None, **filter: Unpack[UsageFilter]) -> UsageSeries:
        """The same over time, for a chart."""
        return UsageSeries(await self._call(routes.getUsageSeries, query={**filter, "step": step}))

    async def live(self, *, labels: LabelFilter | None = None, all_projects: bool | None = None) -> LiveUsage:
        """What each running or sleeping machine uses, measured over the next half second."""
        return LiveUsage(await self._call(routes.getLiveUsage, query={"labels": labels, "all_projects": all_projects}))

    async def prices(self) -> Prices:
        return Prices(await self._call(routes.getPrices))

    async def set_prices(self, **prices: Unpack[PriceChanges]) -> Prices:
        """They hold from now on. For the operator."""
        return Prices(await self._call(routes.setPrices, body=prices))

    async def quota(self) -> Quota:
        """This project's limits, and what it uses of them."""
        return Quota(await self._call(routes.getQuota))

    async def set_quota(self, **changes: Unpack[QuotaChanges]) -> Quota:
        """None lifts a limit. For the operator."""
        return Quota(await self._call(routes.setQuota, body=changes))
