# Generated from _async/services.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Generator

from typing_extensions import Unpack

from berth._generated_sync.part import Part
from berth._generated_sync.stream import Stream, streaming
from berth._generated_api import routes
from berth._generated_api.keywords import ServiceSettings
from berth._generated_api.models import Service, ServiceOutput
from berth._values import CommandLine, Duration
from berth._wire.encoding import invocation


class Services(Part):
    """Programs that Berth keeps running, in this boot and every later one."""

    def add(self, name: str, command: CommandLine, **settings: Unpack[ServiceSettings]) -> Service:
        """Starts it and waits until it is ready. If it does not get there, the error says why and quotes its log."""
        return Service(self._call(routes.addService, body={"name": name, **invocation(command), **settings}))

    def list(self) -> Stream[Service]:
        """By name. This does not wake the machine."""
        return self._pages(Service, routes.listServices)

    @streaming
    def logs(self, name: str, *, cursor: int = 0, follow: bool = False) -> Generator[ServiceOutput, None, None]:
        """`follow` reads on, across dropped connections, until the service is removed or the machine is archived."""
        with self._api.follow(
            lambda: self._request(routes.readServiceLogs, name, query={"cursor": cursor, "follow": follow}),
            lambda closed: closed,
        ) as lines:
            for line in lines:
                cursor = line["cursor"]
                yield ServiceOutput(line)

    def restart(self, name: str, *, wait: Duration | None = None) -> Service:
        return Service(self._call(routes.restartService, name, body={"wait": wait}))

    def remove(self, name: str) -> None:
        self._call(routes.removeService, name)
