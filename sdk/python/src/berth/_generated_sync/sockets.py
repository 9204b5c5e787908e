# Generated from _async/sockets.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from typing import Any

import httpx

from berth._generated_sync.api import Api
from berth._generated_api import routes
from berth._wire.encoding import Route


def socket_url(api: Api, route: Route, *parts: str, **query: Any) -> str:
    """The address of a WebSocket route, with a ticket for one connection in it."""
    answer = api.call(routes.createSocketTicket, body={"path": route.target(parts, {})})
    # The server knows only its own listener, and not the proxy or the name by which this client reached it.
    server = api.carrier.address.replace("http", "ws", 1) if api.carrier.is_url else answer["url"]
    return str(httpx.URL(server).join(route.target(parts, {"ticket": answer["ticket"], **query})))
