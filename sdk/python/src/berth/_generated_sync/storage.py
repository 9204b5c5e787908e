# Generated from _async/storage.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from berth._generated_sync.part import Part
from berth._generated_api import routes
from berth._generated_api.models import OffloadResult, PruneResult, StorageReport


class Storage(Part):
    """The host's disk space. All but `offload` is for the operator."""

    def report(self) -> StorageReport:
        """Where the space is, and what can be freed."""
        return StorageReport(self._call(routes.getStorage))

    def prune(self, *, dry_run: bool | None = None, leftovers: bool | None = None) -> PruneResult:
        """Frees what has expired or is unused. With `leftovers`, also data that the database does not know."""
        return PruneResult(self._call(routes.pruneStorage, body={"dry_run": dry_run, "leftovers": leftovers}))

    def offload(self, *, machine: str | None = None, snapshot: str | None = None) -> OffloadResult:
        """Keeps an archived machine with its snapshots, or one snapshot, in object storage alone until it is needed."""
        return OffloadResult(self._call(routes.offload, body={"machine": machine, "snapshot": snapshot}))
