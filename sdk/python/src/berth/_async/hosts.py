from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream
from berth._generated_api import routes
from berth._generated_api.models import FleetHost, MachineInfo


class AsyncHosts(AsyncPart):
    """The hosts that machines run on. For the operator."""

    def list(self) -> AsyncStream[FleetHost]:
        return self._pages(FleetHost, routes.listHosts)

    async def get(self, host: str) -> FleetHost:
        return FleetHost(await self._call(routes.getHost, host))

    async def drain(self, host: str) -> FleetHost:
        """Returns at once. The host is empty when its `machines`, `sole_snapshots` and `sole_images` are 0."""
        return FleetHost(await self._call(routes.drainHost, host))

    async def undrain(self, host: str) -> FleetHost:
        return FleetHost(await self._call(routes.undrainHost, host))

    async def forget(self, host: str) -> None:
        """For one that is empty, or lost and without machines."""
        await self._call(routes.forgetHost, host)

    async def move(self, machine: str, *, to: str | None = None) -> MachineInfo:
        """Moves a machine to another host. Its processes go along if its tier can save memory."""
        return MachineInfo(await self._call(routes.moveMachine, machine, body={"to": to}))
