from berth._async.part import AsyncPart
from berth._generated_api import routes
from berth._generated_api.models import OffloadResult, PruneResult, StorageReport


class AsyncStorage(AsyncPart):
    """The host's disk space. All but `offload` is for the operator."""

    async def report(self) -> StorageReport:
        """Where the space is, and what can be freed."""
        return StorageReport(await self._call(routes.getStorage))

    async def prune(self, *, dry_run: bool | None = None, leftovers: bool | None = None) -> PruneResult:
        """Frees what has expired or is unused. With `leftovers`, also data that the database does not know."""
        return PruneResult(await self._call(routes.pruneStorage, body={"dry_run": dry_run, "leftovers": leftovers}))

    async def offload(self, *, machine: str | None = None, snapshot: str | None = None) -> OffloadResult:
        """Keeps an archived machine with its snapshots, or one snapshot, in object storage alone until it is needed."""
        return OffloadResult(await self._call(routes.offload, body={"machine": machine, "snapshot": snapshot}))
