import asyncio
import inspect
import socket
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any, TypeAlias, TypeVar

from berth._runtime import on_threads

T = TypeVar("T")

Eventually: TypeAlias = Awaitable[T]
Returned: TypeAlias = T | Awaitable[T]
"""What a caller's function may return."""
Chunks: TypeAlias = IO[bytes] | IO[str] | Iterable[bytes] | AsyncIterable[bytes]

Lock = asyncio.Lock
sleep = asyncio.sleep
blocking = asyncio.to_thread


def connection_owner() -> object:
    """Connections belong to the event loop that made them."""
    return asyncio.get_running_loop()


def check_callable(function: object) -> None:
    """Any function will do here."""


async def resolve(value: Returned[T]) -> T:
    return await value if inspect.isawaitable(value) else value


async def chunks_of(source: Chunks) -> AsyncIterator[bytes]:
    if isinstance(source, AsyncIterable):
        async for chunk in source:
            yield on_threads.as_bytes(chunk)
    else:
        pieces = on_threads.chunks_of(source)
        while (piece := await _next_piece(pieces)) is not None:
            yield piece


def _next_piece(pieces: Iterator[bytes]) -> Awaitable[bytes | None]:
    """A pipe may stay silent for ever, and asyncio.run waits for the threads of its own pool."""
    piece: Future[bytes | None] = Future()

    def read() -> None:
        if piece.set_running_or_notify_cancel():
            try:
                piece.set_result(next(pieces, None))
            except BaseException as error:
                piece.set_exception(error)

    on_threads.Job(read)
    return asyncio.wrap_future(piece)


class Event:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.set = self._event.set
        self.is_set = self._event.is_set

    async def wait(self, timeout: float) -> bool:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._event.wait(), timeout)
        return self.is_set()


# The event loop holds its tasks weakly.
_running: set["asyncio.Future[Any]"] = set()


class Job:
    """Work in the background, which handles its own errors. It goes on if whoever waits for it is cancelled."""

    def __init__(self, work: Callable[[], Eventually[object]]) -> None:
        self._task = asyncio.ensure_future(work())
        _running.add(self._task)
        self._task.add_done_callback(_running.discard)

    async def wait(self, timeout: float | None = None) -> None:
        await asyncio.wait([self._task], timeout=timeout)

    def cancel(self) -> None:
        self._task.cancel()

    async def stop(self) -> None:
        self.cancel()
        await self.wait()


async def to_the_end(work: Callable[[], Eventually[T]]) -> T:
    """Cancelling the caller does not cancel this."""
    return await asyncio.shield(work())


async def accept(listener: socket.socket) -> socket.socket:
    listener.setblocking(False)
    return (await asyncio.get_running_loop().sock_accept(listener))[0]


async def receive(connection: socket.socket, size: int) -> bytes:
    return await asyncio.get_running_loop().sock_recv(connection, size)


async def send(connection: socket.socket, data: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(connection, data)


def shut_down(connection: Any, how: int) -> None:
    """asyncio's stand-in for a socket has this too."""
    connection.shutdown(how)
