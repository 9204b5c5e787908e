# Generated from _async/stream.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from collections.abc import Generator, Iterator, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from typing_extensions import Self

T = TypeVar("T")
P = ParamSpec("P")


class Stream(Iterator[T]):
    """An iterator that fetches as it is read. In a `with`, its connection is closed as soon as the block is left."""

    def __init__(self, items: Generator[T, None, None]) -> None:
        self._items = items

    def __next__(self) -> T:
        return next(self._items)

    def to_list(self) -> list[T]:
        """Reads the rest."""
        return [item for item in self]

    def close(self) -> None:
        self._items.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def streaming(generator: Callable[P, Generator[T, None, None]]) -> Callable[P, Stream[T]]:
    @wraps(generator)
    def start(*args: P.args, **kwargs: P.kwargs) -> Stream[T]:
        return Stream(generator(*args, **kwargs))

    return start
