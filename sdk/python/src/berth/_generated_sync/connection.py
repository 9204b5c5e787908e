# Generated from _async/connection.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
import socket
from collections.abc import Iterator, Iterator
from contextlib import contextmanager, suppress

import httpcore
import httpx
from typing_extensions import Self

from berth._generated_sync.api import Request
from berth._errors import ConnectionFailedError
from berth._runtime.on_threads import shut_down

READ_BYTES = 64 * 1024


@contextmanager
def _carrying() -> Iterator[None]:
    try:
        yield
    except (httpcore.NetworkError, OSError) as error:
        raise ConnectionFailedError("the connection was cut", hint="connect again", connected=True) from error


class Connection(Iterator[bytes]):
    """A two-way byte stream with half-close. Iterating over it reads until the other side has ended."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._stream: httpcore.NetworkStream = response.extensions["network_stream"]

    def read(self, size: int = READ_BYTES) -> bytes:
        """What has arrived, up to `size`. It is empty once the other side has ended."""
        with _carrying():
            return self._stream.read(size)

    def write(self, data: bytes) -> None:
        with _carrying():
            self._stream.write(data)

    def write_eof(self) -> None:
        """Says that nothing more will be written. Reading goes on."""
        with _carrying():
            shut_down(self._stream.get_extra_info("socket"), socket.SHUT_WR)

    def abort(self) -> None:
        """Ends both directions, and so any read or write that is waiting."""
        with suppress(OSError):
            shut_down(self._stream.get_extra_info("socket"), socket.SHUT_RDWR)

    def close(self) -> None:
        self._response.close()

    def __next__(self) -> bytes:
        if data := self.read():
            return data
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def upgrade(request: Request, protocol: str) -> Connection:
    """One try at switching a connection to `protocol`."""
    request.headers.update(connection="Upgrade", upgrade=protocol)
    return Connection(request.open())
