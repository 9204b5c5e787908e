import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

import httpcore
import httpx
from typing_extensions import Self

from berth._async.api import AsyncRequest
from berth._errors import ConnectionFailedError
from berth._runtime.on_asyncio import shut_down

READ_BYTES = 64 * 1024


@contextmanager
def _carrying() -> Iterator[None]:
    try:
        yield
    except (httpcore.NetworkError, OSError) as error:
        raise ConnectionFailedError("the connection was cut", hint="connect again", connected=True) from error


class AsyncConnection(AsyncIterator[bytes]):
    """A two-way byte stream with half-close. Iterating over it reads until the other side has ended."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._stream: httpcore.AsyncNetworkStream = response.extensions["network_stream"]

    async def read(self, size: int = READ_BYTES) -> bytes:
        """What has arrived, up to `size`. It is empty once the other side has ended."""
        with _carrying():
            return await self._stream.read(size)

    async def write(self, data: bytes) -> None:
        with _carrying():
            await self._stream.write(data)

    def write_eof(self) -> None:
        """Says that nothing more will be written. Reading goes on."""
        with _carrying():
            shut_down(self._stream.get_extra_info("socket"), socket.SHUT_WR)

    def abort(self) -> None:
        """Ends both directions, and so any read or write that is waiting."""
        with suppress(OSError):
            shut_down(self._stream.get_extra_info("socket"), socket.SHUT_RDWR)

    async def aclose(self) -> None:
        await self._response.aclose()

    async def __anext__(self) -> bytes:
        if data := await self.read():
            return data
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


async def upgrade(request: AsyncRequest, protocol: str) -> AsyncConnection:
    """One try at switching a connection to `protocol`."""
    request.headers.update(connection="Upgrade", upgrade=protocol)
    return AsyncConnection(await request.open())
