from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.models import Volume


class AsyncVolumes(AsyncPart):
    """Storage that outlives machines, and that they can share."""

    async def create(self, name: str, *, size: str | int | None = None) -> Volume:
        """`size` is bytes, or text such as "50G". Machines take it as `mounts=["NAME:/PATH"]`."""
        return Volume(await self._call(routes.createVolume, body={"name": name, "size": size}))

    def list(self) -> AsyncStream[Volume]:
        return self._pages(Volume, routes.listVolumes)

    async def delete(self, volume: str) -> None:
        """Deletes it with all its files. It is refused while a machine mounts it."""
        await self._call(routes.deleteVolume, volume)
