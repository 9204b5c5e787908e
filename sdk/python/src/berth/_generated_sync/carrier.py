# Generated from _async/carrier.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
"""Carries one request, with no retries: over TCP, TLS, a Unix socket or the user's own SSH."""

import socket
import ssl
from collections.abc import Iterator, Mapping

import httpx

from berth._errors import ConnectionFailedError
from berth._generated_api.errors import InvalidArgumentError
from berth._runtime.on_threads import blocking, connection_owner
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


class Carrier:
    def __init__(self, address: str, transport: httpx.BaseTransport | None) -> None:
        self.address = address
        self.is_url = address.startswith(("http://", "https://"))
        self._base_url = address if self.is_url else "http://localhost"
        self.tunnel = Tunnel(address) if is_ssh_url(address) and transport is None else None
        self._tunnel_is_open = False
        self._given = transport
        self._own: tuple[object, httpx.BaseTransport] | None = None

    def _transport(self) -> httpx.BaseTransport:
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
            made = httpx.HTTPTransport(verify=trust, uds=path, limits=_LIMITS, socket_options=probes)
            own = self._own = (connection_owner(), made)
        return own[1]

    def send(
        self, method: str, target: str, headers: Mapping[str, str], content: bytes | Iterator[bytes] | None
    ) -> httpx.Response:
        try:
            url = self._base_url + target
            request = httpx.Request(method, url, headers=headers, content=content, extensions=_TIMEOUTS)
        except httpx.InvalidURL as error:
            raise InvalidArgumentError(f"the request cannot be sent: {error}", hint="shorten its arguments") from error
        was_open = self._tunnel_is_open
        if self.tunnel and not was_open:
            blocking(self.tunnel.open)
            self._tunnel_is_open = True
        try:
            return self._transport().handle_request(request)
        except httpx.TransportError as error:
            failure = from_transport(self.address, error)
            if not self.tunnel:
                raise failure from error
            self._tunnel_is_open = False
            # Nothing was sent, so this is not yet a try.
            if was_open and not failure.connected:
                return self.send(method, target, headers, content)
            raise ConnectionFailedError(
                f"Berth does not answer on {self.tunnel.address.api} at {self.address}",
                hint="run `sudo berth doctor` there; its sshd must allow forwarding; for another port, add ?api=PORT",
                connected=failure.connected,
                permanent=failure.permanent,
            ) from error

    def from_here(self, link: str) -> str:
        """A link that the server made, as one that works on this computer."""
        return blocking(self.tunnel.local_link, link) if self.tunnel else link

    def close(self) -> None:
        own, self._own = self._own, None
        if own and own[0] == connection_owner():
            own[1].close()
