from berth._async.part import AsyncPart
from berth._generated_api import routes
from berth._generated_api.models import PruneResult, StorageReport


class AsyncStorage(AsyncPart):
    """The host's disk space. For the operator."""

    async def report(self) -> StorageReport:
        """Where the space is, and what can be freed."""
        return StorageReport(await self._call(routes.getStorage))

    async def prune(self, *, dry_run: bool | None = None) -> PruneResult:
        """Frees what has expired or is unused."""
        return PruneResult(await self._call(routes.pruneStorage, body={"dry_run": dry_run}))
