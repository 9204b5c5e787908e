from berth._async.api import AsyncRequest
from berth._async.part import AsyncPart
from berth._async.save import save_file
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.models import Lineage, Snapshot
from berth._values import LabelFilter, SnapshotReference, StrPath


class AsyncSnapshots(AsyncPart):
    """By id, or as MACHINE@NAME. `machine.snapshot()` takes one, and `machines.create(from_=...)` starts from one."""

    def list(self, *, machine: str | None = None, labels: LabelFilter | None = None) -> AsyncStream[Snapshot]:
        """Oldest first."""
        return self._pages(Snapshot, routes.listSnapshots, machine=machine, labels=labels)

    async def get(self, snapshot: SnapshotReference) -> Snapshot:
        return Snapshot(await self._call(routes.getSnapshot, snapshot))

    async def delete(self, snapshot: SnapshotReference) -> None:
        """Whatever was made from it is unharmed."""
        await self._call(routes.deleteSnapshot, snapshot)

    def _reading(self, snapshot: SnapshotReference, path: StrPath) -> AsyncRequest:
        return self._request(routes.readSnapshotFile, snapshot, query={"path": path})

    async def read(self, snapshot: SnapshotReference, path: StrPath) -> bytes:
        """Reads a file out of a snapshot without starting it."""
        return await self._reading(snapshot, path).download_bytes()

    async def read_text(self, snapshot: SnapshotReference, path: StrPath) -> str:
        return (await self.read(snapshot, path)).decode(errors="replace")

    def stream(self, snapshot: SnapshotReference, path: StrPath) -> AsyncStream[bytes]:
        return self._reading(snapshot, path).chunks()

    async def download(self, snapshot: SnapshotReference, path: StrPath, local: StrPath) -> None:
        """Saves one file of a snapshot as `local`, which is yours alone and appears only once it is whole."""
        await save_file(self._reading(snapshot, path), local)

    async def lineage(self, *, machine: str | None = None) -> Lineage:
        """The family tree of one machine, or of all."""
        return Lineage(await self._call(routes.getLineage, query={"machine": machine}))
