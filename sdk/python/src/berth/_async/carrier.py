"""Carries one request, with no retries: over TCP, TLS, a Unix socket or the user's own SSH."""

import socket
import ssl
from collections.abc import AsyncIterator, Mapping

import httpx

from berth._errors import ConnectionFailedError
from berth._generated_api.errors import InvalidArgumentError
from berth._runtime.on_asyncio import blocking, connection_owner
from berth._ssh import Tunnel, is_ssh_url
from berth._wire.problems import from_transport

# An answer may rightly take hours, so only connecting has a limit.
_TIMEOUTS = {"timeout": {"connect": 5.0}}
# Each open stream holds a connection, and must not make other calls queue.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60)
# TCP probes notice a peer that vanished while a quiet command runs. Each system has some of these.
_PROBES = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in {"TCP_KEEPIDLE": 15, "TCP_KEEPALIVE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}.items()
    if hasattr(socket, name)
]


class AsyncCarrier:
    def __init__(self, address: str, transport: httpx.AsyncBaseTransport | None) -> None:
        self.address = address
        self.is_url = address.startswith(("http://", "https://"))
        self._base_url = address if self.is_url else "http://localhost"
        self.tunnel = Tunnel(address) if is_ssh_url(address) and transport is None else None
        self._tunnel_is_open = False
        self._given = transport
        self._own: tuple[object, httpx.AsyncBaseTransport] | None = None

    def _transport(self) -> httpx.AsyncBaseTransport:
        if self._given:
            return self._given
        own = self._own
        if own is None or own[0] != connection_owner():
            # Loading the authorities takes longer than a request does, so it is left out where there is no TLS.
            trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if self.address.startswith("https:"):
                trust = httpx.create_ssl_context()
                trust.load_default_certs()
            path = None if self.is_url else self.tunnel.socket_path if self.tunnel else self.address
            probes = None if path else _PROBES
            made = httpx.AsyncHTTPTransport(verify=trust, uds=path, limits=_LIMITS, socket_options=probes)
            own = self._own = (connection_owner(), made)
        return own[1]

    async def send(
        self, method: str, target: str, headers: Mapping[str, str], content: bytes | AsyncIterator[bytes] | None
    ) -> httpx.Response:
        try:
            url = self._base_url + target
            request = httpx.Request(method, url, headers=headers, content=content, extensions=_TIMEOUTS)
        except httpx.InvalidURL as error:
            raise InvalidArgumentError(f"the request cannot be sent: {error}", hint="shorten its arguments") from error
        was_open = self._tunnel_is_open
        if self.tunnel and not was_open:
            await blocking(self.tunnel.open)
            self._tunnel_is_open = True
        try:
            return await self._transport().handle_async_request(request)
        except httpx.TransportError as error:
            failure = from_transport(self.address, error)
            if not self.tunnel:
                raise failure from error
            self._tunnel_is_open = False
            # Nothing was sent, so this is not yet a try.
            if was_open and not failure.connected:
                return await self.send(method, target, headers, content)
            raise ConnectionFailedError(
                f"Berth does not answer on {self.tunnel.address.api} at {self.address}",
                hint="run `sudo berth doctor` there; its sshd must allow forwarding; for another port, add ?api=PORT",
                connected=failure.connected,
                permanent=failure.permanent,
            ) from error

    async def from_here(self, link: str) -> str:
        """A link that the server made, as one that works on this computer."""
        return await blocking(self.tunnel.local_link, link) if self.tunnel else link

    async def aclose(self) -> None:
        own, self._own = self._own, None
        if own and own[0] == connection_owner():
            await own[1].aclose()
