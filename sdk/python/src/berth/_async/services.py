from collections.abc import AsyncGenerator

from typing_extensions import Unpack

from berth._async.part import AsyncPart
from berth._async.stream import AsyncStream, streaming
from berth._generated_api import routes
from berth._generated_api.keywords import ServiceSettings
from berth._generated_api.models import Service, ServiceOutput
from berth._values import CommandLine, Duration
from berth._wire.encoding import invocation


class AsyncServices(AsyncPart):
    """Programs that Berth keeps running, in this boot and every later one."""

    async def add(self, name: str, command: CommandLine, **settings: Unpack[ServiceSettings]) -> Service:
        """Starts it and waits until it is ready. If it does not get there, the error says why and quotes its log."""
        return Service(await self._call(routes.addService, body={"name": name, **invocation(command), **settings}))

    def list(self) -> AsyncStream[Service]:
        """By name. This does not wake the machine."""
        return self._pages(Service, routes.listServices)

    @streaming
    async def logs(self, name: str, *, cursor: int = 0, follow: bool = False) -> AsyncGenerator[ServiceOutput, None]:
        """`follow` reads on, across dropped connections, until the service is removed or the machine is archived."""
        async with self._api.follow(
            lambda: self._request(routes.readServiceLogs, name, query={"cursor": cursor, "follow": follow}),
            lambda closed: closed,
        ) as lines:
            async for line in lines:
                cursor = line["cursor"]
                yield ServiceOutput(line)

    async def restart(self, name: str, *, wait: Duration | None = None) -> Service:
        return Service(await self._call(routes.restartService, name, body={"wait": wait}))

    async def remove(self, name: str) -> None:
        await self._call(routes.removeService, name)
