# Generated from _async/volumes.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream
from berth._generated_api import routes
from berth._generated_api.models import Volume


class Volumes(Part):
    """Storage that outlives machines, and that they can share."""

    def create(self, name: str, *, size: str | int | None = None) -> Volume:
        """`size` is bytes, or text such as "50G". Machines take it as `mounts=["NAME:/PATH"]`."""
        return Volume(self._call(routes.createVolume, body={"name": name, "size": size}))

    def list(self) -> Stream[Volume]:
        return self._pages(Volume, routes.listVolumes)

    def delete(self, volume: str) -> None:
        """Deletes it with all its files. It is refused while a machine mounts it."""
        self._call(routes.deleteVolume, volume)
