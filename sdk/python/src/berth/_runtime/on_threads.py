import inspect
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Annotated, Any, ParamSpec, TypeAlias, TypeVar

from berth._generated_api.errors import InvalidArgumentError
from berth._local.disk import CHUNK_BYTES

T = TypeVar("T")
P = ParamSpec("P")

Eventually: TypeAlias = Annotated[T, "at once"]
Returned: TypeAlias = Annotated[T, "at once"]
Chunks: TypeAlias = IO[bytes] | IO[str] | Iterable[bytes]

Event = threading.Event
Lock = threading.Lock
sleep = time.sleep


def blocking(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return function(*args, **kwargs)


def connection_owner() -> object:
    """A forked process must not talk over its parent's connections."""
    return os.getpid()


def check_callable(function: object) -> None:
    if inspect.iscoroutinefunction(function):
        raise InvalidArgumentError("Berth cannot run an async function", hint="use AsyncBerth, or a plain function")


def resolve(value: T) -> T:
    return value


def as_bytes(chunk: object) -> bytes:
    if isinstance(chunk, str):
        return chunk.encode()
    if isinstance(chunk, bytes | bytearray | memoryview):
        return bytes(chunk)
    raise InvalidArgumentError(f"a stream must yield bytes, not {type(chunk).__name__}", hint="encode each piece")


def chunks_of(source: Chunks) -> Iterator[bytes]:
    # `read1` returns what a pipe has, where `read` would wait for more.
    read = getattr(source, "read1", None) or getattr(source, "read", None)
    if read is None:
        yield from map(as_bytes, source)
        return
    while True:
        # Python aborts at exit if a thread is still inside a read of stdin, so the waiting is done outside it.
        if source is getattr(sys.__stdin__, "buffer", None) and os.name == "posix":
            select.select([0], [], [])
        if not (chunk := read(CHUNK_BYTES)):
            return
        yield as_bytes(chunk)


class Job:
    """Work in the background, which handles its own errors."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._thread = threading.Thread(target=work, name="berth", daemon=True)
        self._thread.start()

    def wait(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def cancel(self) -> None:
        """A thread cannot be cancelled. It ends when what it waits for does."""

    stop = cancel


def to_the_end(work: Callable[[], T]) -> T:
    return work()


def accept(listener: socket.socket) -> socket.socket:
    return listener.accept()[0]


def receive(connection: socket.socket, size: int) -> bytes:
    return connection.recv(size)


def send(connection: socket.socket, data: bytes) -> None:
    connection.sendall(data)


def shut_down(connection: Any, how: int) -> None:
    """A TLS socket's own method would also stop decrypting what still arrives."""
    socket.socket.shutdown(connection, how)
