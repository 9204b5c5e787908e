from collections.abc import AsyncGenerator, AsyncIterator, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from typing_extensions import Self

T = TypeVar("T")
P = ParamSpec("P")


class AsyncStream(AsyncIterator[T]):
    """An iterator that fetches as it is read. In a `with`, its connection is closed as soon as the block is left."""

    def __init__(self, items: AsyncGenerator[T, None]) -> None:
        self._items = items

    async def __anext__(self) -> T:
        return await anext(self._items)

    async def to_list(self) -> list[T]:
        """Reads the rest."""
        return [item async for item in self]

    async def aclose(self) -> None:
        await self._items.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def streaming(generator: Callable[P, AsyncGenerator[T, None]]) -> Callable[P, AsyncStream[T]]:
    @wraps(generator)
    def start(*args: P.args, **kwargs: P.kwargs) -> AsyncStream[T]:
        return AsyncStream(generator(*args, **kwargs))

    return start
