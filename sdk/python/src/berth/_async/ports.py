from collections.abc import Callable
from functools import partial

from berth._async.connection import AsyncConnection, upgrade
from berth._async.forward import AsyncForward
from berth._async.part import AsyncPart
from berth._errors import BerthError
from berth._generated_api import routes
from berth._generated_api.models import ListeningPort, Preview, PreviewLink
from berth._values import Duration
from berth._wire.model import Json


class AsyncPreviews(AsyncPart):
    async def _from_here(self, raw: Json) -> Json:
        return {**raw, "url": await self._api.carrier.from_here(raw["url"])}

    async def link(self, port: int, *, expires: Duration | None = None, public: bool | None = None) -> PreviewLink:
        """Like the machine's `url`, with when the link ends."""
        answer = await self._call(routes.createPreviewLink, port, body={"expires": expires, "public": public})
        return PreviewLink(await self._from_here(answer))

    async def revoke(self, port: int) -> None:
        """Ends a port's links and its public switch, with the connections that they let in."""
        await self._call(routes.revokePreview, port)

    async def list(self) -> list[Preview]:
        """The ports that are public or have links."""
        return [Preview(await self._from_here(item)) for item in (await self._call(routes.listPreviews))["items"]]


class AsyncMachinePorts(AsyncPart):
    """The ways to a machine's ports, those bound to its loopback too."""

    @property
    def previews(self) -> AsyncPreviews:
        return AsyncPreviews(self._api, *self._about)

    async def url(self, port: int, *, expires: Duration | None = None, public: bool | None = None) -> str:
        """A link to what listens on a port. A request to it wakes the machine and waits for the port."""
        return (await self.previews.link(port, expires=expires, public=public)).url

    async def ports(self) -> list[ListeningPort]:
        """The TCP ports on which something listens."""
        return await self._pages(ListeningPort, routes.listPorts).to_list()

    async def connect(self, port: int) -> AsyncConnection:
        """One TCP connection to a port."""
        return await upgrade(self._request(routes.connectToPort, port), "berth-tcp/1")

    async def forward(
        self, port: int, *, local_port: int = 0, on_error: Callable[[BerthError], object] | None = None
    ) -> AsyncForward:
        """Carries a port on 127.0.0.1, by default any that is free, to a port of the machine.

        `on_error` is told when one connection cannot be made. That one is closed, and the forward carries on.
        """
        return AsyncForward(partial(self.connect, port), local_port, on_error)
