# Generated from _async/snapshots.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from berth._generated_sync.api import Request
from berth._generated_sync.part import Part
from berth._generated_sync.save import save_file
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.models import Lineage, Snapshot
from berth._values import LabelFilter, SnapshotReference, StrPath


class Snapshots(Part):
    """By id, or as MACHINE@NAME. `machine.snapshot()` takes one, and `machines.create(from_=...)` starts from one."""

    def list(self, *, machine: str | None = None, labels: LabelFilter | None = None) -> Stream[Snapshot]:
        """Oldest first."""
        return self._pages(Snapshot, routes.listSnapshots, machine=machine, labels=labels)

    def get(self, snapshot: SnapshotReference) -> Snapshot:
        return Snapshot(self._call(routes.getSnapshot, snapshot))

    def delete(self, snapshot: SnapshotReference) -> None:
        """Whatever was made from it is unharmed."""
        self._call(routes.deleteSnapshot, snapshot)

    def _reading(self, snapshot: SnapshotReference, path: StrPath) -> Request:
        return self._request(routes.readSnapshotFile, snapshot, query={"path": path})

    def read(self, snapshot: SnapshotReference, path: StrPath) -> bytes:
        """Reads a file out of a snapshot without starting it."""
        return self._reading(snapshot, path).download_bytes()

    def read_text(self, snapshot: SnapshotReference, path: StrPath) -> str:
        return (self.read(snapshot, path)).decode(errors="replace")

    def stream(self, snapshot: SnapshotReference, path: StrPath) -> Stream[bytes]:
        return self._reading(snapshot, path).chunks()

    def download(self, snapshot: SnapshotReference, path: StrPath, local: StrPath) -> None:
        """Saves one file of a snapshot as `local`, which is yours alone and appears only once it is whole."""
        save_file(self._reading(snapshot, path), local)

    def lineage(self, *, machine: str | None = None) -> Lineage:
        """The family tree of one machine, or of all."""
        return Lineage(self._call(routes.getLineage, query={"machine": machine}))
