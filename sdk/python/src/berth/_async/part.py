from collections.abc import Callable
from typing import Any, TypeVar

from berth._async.api import AsyncApi, AsyncRequest
from berth._async.stream import AsyncStream
from berth._wire.encoding import Route
from berth._wire.model import Json

T = TypeVar("T")


class AsyncPart:
    """A group of calls, and what they are about: the first parameters of their paths."""

    def __init__(self, api: AsyncApi, *about: str) -> None:
        self._api = api
        self._about = about

    async def _call(self, route: Route, *parts: object, **arguments: Any) -> Json:
        return await self._api.call(route, *self._about, *parts, **arguments)

    def _request(self, route: Route, *parts: object, **arguments: Any) -> AsyncRequest:
        return self._api.request(route, *self._about, *parts, **arguments)

    def _pages(self, show: Callable[[Json], T], route: Route, **query: Any) -> AsyncStream[T]:
        return self._api.pages(show, route, *self._about, **query)
