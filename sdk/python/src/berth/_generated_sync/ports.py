# Generated from _async/ports.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable
from functools import partial

from berth._generated_sync.connection import Connection, upgrade
from berth._generated_sync.forward import Forward
from berth._generated_sync.part import Part
from berth._errors import BerthError
from berth._generated_api import routes
from berth._generated_api.models import ListeningPort, Preview, PreviewLink
from berth._values import Duration
from berth._wire.model import Json


class Previews(Part):
    def _from_here(self, raw: Json) -> Json:
        return {**raw, "url": self._api.carrier.from_here(raw["url"])}

    def link(self, port: int, *, expires: Duration | None = None, public: bool | None = None) -> PreviewLink:
        """Like the machine's `url`, with when the link ends."""
        answer = self._call(routes.createPreviewLink, port, body={"expires": expires, "public": public})
        return PreviewLink(self._from_here(answer))

    def revoke(self, port: int) -> None:
        """Ends a port's links and its public switch, with the connections that they let in."""
        self._call(routes.revokePreview, port)

    def list(self) -> list[Preview]:
        """The ports that are public or have links."""
        return [Preview(self._from_here(item)) for item in (self._call(routes.listPreviews))["items"]]


class MachinePorts(Part):
    """The ways to a machine's ports, those bound to its loopback too."""

    @property
    def previews(self) -> Previews:
        return Previews(self._api, *self._about)

    def url(self, port: int, *, expires: Duration | None = None, public: bool | None = None) -> str:
        """A link to what listens on a port. A request to it wakes the machine and waits for the port."""
        return (self.previews.link(port, expires=expires, public=public)).url

    def ports(self) -> list[ListeningPort]:
        """The TCP ports on which something listens."""
        return self._pages(ListeningPort, routes.listPorts).to_list()

    def connect(self, port: int) -> Connection:
        """One TCP connection to a port."""
        return upgrade(self._request(routes.connectToPort, port), "berth-tcp/1")

    def forward(
        self, port: int, *, local_port: int = 0, on_error: Callable[[BerthError], object] | None = None
    ) -> Forward:
        """Carries a port on 127.0.0.1, by default any that is free, to a port of the machine.

        `on_error` is told when one connection cannot be made. That one is closed, and the forward carries on.
        """
        return Forward(partial(self.connect, port), local_port, on_error)
