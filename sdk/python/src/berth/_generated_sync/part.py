# Generated from _async/part.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Callable
from typing import Any, TypeVar

from berth._generated_sync.api import Api, Request
from berth._generated_sync.stream import Stream
from berth._wire.encoding import Route
from berth._wire.model import Json

T = TypeVar("T")


class Part:
    """A group of calls, and what they are about: the first parameters of their paths."""

    def __init__(self, api: Api, *about: str) -> None:
        self._api = api
        self._about = about

    def _call(self, route: Route, *parts: object, **arguments: Any) -> Json:
        return self._api.call(route, *self._about, *parts, **arguments)

    def _request(self, route: Route, *parts: object, **arguments: Any) -> Request:
        return self._api.request(route, *self._about, *parts, **arguments)

    def _pages(self, show: Callable[[Json], T], route: Route, **query: Any) -> Stream[T]:
        return self._api.pages(show, route, *self._about, **query)
