"""Single files of this computer's. All of _local blocks, so the async client calls it from a thread."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from uuid import uuid4

from berth._errors import LocalFileError
from berth._values import StrPath

CHUNK_BYTES = 256 * 1024


@contextmanager
def locally(action: str) -> Iterator[None]:
    """Turns a failure of this computer's file system into a BerthError."""
    try:
        yield
    except OSError as error:
        hint = "check that path on this computer"
        raise LocalFileError(f"cannot {action}: {error.strerror or error}", hint=hint) from error


def read_file(path: StrPath) -> Iterator[bytes]:
    with locally(f"read {path}"), open(path, "rb", buffering=0) as file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def source_at(path: StrPath) -> Iterator[bytes] | Callable[[], Iterator[bytes]]:
    """A file is opened again for each try. A pipe can be read only once."""
    with locally(f"read {path}"):
        return partial(read_file, path) if stat.S_ISREG(os.stat(path).st_mode) else read_file(path)


def _beside(path: StrPath) -> str:
    return os.path.join(os.path.dirname(path), f".berth-{uuid4()}.part")


def replace_with_link(path: StrPath, make: Callable[[str], None]) -> None:
    draft = _beside(path)
    try:
        make(draft)
        os.replace(draft, path)
    finally:
        # Renaming a hard link onto another link to the same file leaves both names.
        with suppress(FileNotFoundError):
            os.unlink(draft)


def is_device(path: StrPath) -> bool:
    """Such as /dev/null, /dev/stdout or a named pipe, which must be written to and never replaced."""
    if re.fullmatch(r"/(dev/(stdout|stderr|fd/\d+)|proc/self/fd/\d+)", os.path.abspath(path)):
        return True
    return os.path.lexists(path) and not os.path.islink(path) and not os.path.isfile(path)


class Draft:
    """What replaces `path` once it is whole. A link there is replaced, and not followed."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        self._name = _beside(path)
        self._file = open(self._name, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def keep(self, mode: int, modified_at: float | None = None, *, durable: bool = True) -> None:
        self._file.flush()
        if durable:
            os.fsync(self._file.fileno())
        self._file.close()
        os.chmod(self._name, mode)
        if modified_at is not None:
            set_time(self._name, modified_at)
        os.replace(self._name, self._path)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            try:
                self._file.close()
            finally:
                os.unlink(self._name)


def set_time(path: StrPath, modified_at: float) -> None:
    # A time that this computer cannot hold is no reason to fail a copy.
    with suppress(OverflowError, ValueError, NotImplementedError):
        os.utime(path, (time.time(), modified_at), follow_symlinks=not os.path.islink(path))
