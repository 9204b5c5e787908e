import io
import os
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeAlias

from berth._generated_api.errors import InvalidArgumentError
from berth._local.disk import source_at
from berth._runtime.on_asyncio import Chunks, chunks_of

AsyncContent: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str] | Chunks | Callable[[], Chunks]
"""Text, bytes, a local file's Path, an open file, pieces of bytes, or a function that returns those for each try."""


class AsyncUpload:
    """A request's body. One that cannot be read again is retried only while it is unread."""

    def __init__(self, content: AsyncContent) -> None:
        source: Any = source_at(content) if isinstance(content, os.PathLike) else content
        is_whole = isinstance(source, str | bytes | bytearray | memoryview)
        has_pieces = callable(source) or any(hasattr(source, way) for way in ("read", "__iter__", "__aiter__"))
        # A dict's pieces would be its keys.
        if isinstance(source, Mapping) or not (is_whole or has_pieces):
            message = f"content must be text, bytes, a Path, a file or an iterable, not {type(source).__name__}"
            raise InvalidArgumentError(message, hint="convert it to text or bytes, as with json.dumps")
        self.whole = (source.encode() if isinstance(source, str) else bytes(source)) if is_whole else None
        self.spent = False
        self._source = source
        # Only a file of the standard library's is known to tell where it stands at once.
        seekable = isinstance(source, io.BufferedIOBase | io.RawIOBase) and source.seekable()
        self._start = source.tell() if seekable else None

    async def chunks(self) -> AsyncIterator[bytes]:
        if self.whole is not None:
            yield self.whole
            return
        source = self._source
        if callable(source):
            source = source()
        elif self._start is not None:
            source.seek(self._start)
        else:
            self.spent = True
        async for chunk in chunks_of(source):
            if chunk:
                yield chunk
