"""A directory as a tar stream. `tarfile` only encodes headers here, since it cannot yield as it goes."""

import os
import stat
import tarfile
import time
from collections.abc import Callable, Iterator

from berth._errors import LocalFileError
from berth._local.disk import CHUNK_BYTES, locally
from berth._values import StrPath

_END = bytes(2 * tarfile.BLOCKSIZE)


def pack_tree(
    directory: StrPath, *, fixed_time: int | None = None, skips: Callable[[str], bool] = lambda _: False
) -> Iterator[bytes]:
    """Its contents, with names relative to it and no owners. Devices, pipes and sockets are left out."""
    # For each file with several names, the one that its content went under.
    first_names: dict[tuple[int, int], str] = {}

    def entries(path: str, name: str) -> Iterator[bytes]:
        with locally(f"read {path}"):
            found = os.lstat(path)
            mode, mtime = stat.S_IMODE(found.st_mode), fixed_time or int(found.st_mtime)
            if stat.S_ISDIR(found.st_mode):
                yield _header(name, tarfile.DIRTYPE, mode, mtime)
                for child in sorted(os.listdir(path)):
                    if not skips(f"{name}/{child}"[2:]):
                        yield from entries(os.path.join(path, child), f"{name}/{child}")
            elif stat.S_ISLNK(found.st_mode):
                yield _header(name, tarfile.SYMTYPE, mode, mtime, link=os.readlink(path))
            elif stat.S_ISREG(found.st_mode):
                first = first_names.setdefault((found.st_dev, found.st_ino), name) if found.st_nlink > 1 else name
                if first == name:
                    yield _header(name, tarfile.REGTYPE, mode, mtime, size=found.st_size)
                    yield from _content(path, found.st_size)
                else:
                    yield _header(name, tarfile.LNKTYPE, mode, mtime, link=first)

    batch = bytearray()
    for piece in entries(os.path.realpath(directory), "."):
        batch += piece
        if len(batch) >= CHUNK_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch) + _END


def pack_link(name: str, target: str) -> bytes:
    """An archive of one symbolic link."""
    return _header(name, tarfile.SYMTYPE, 0o777, int(time.time()), link=target) + _END


def _content(path: str, size: int) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        left = size
        while left > 0:
            piece = file.read(min(left, CHUNK_BYTES))
            if not piece:
                raise LocalFileError(f"{path} shrank while it was being read", hint="copy it again")
            left -= len(piece)
            yield piece
    yield bytes(-size % tarfile.BLOCKSIZE)


def _header(name: str, kind: bytes, mode: int, mtime: int, *, size: int = 0, link: str = "") -> bytes:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.mtime, entry.size, entry.linkname = kind, mode, mtime, size, link
    try:
        (name + link).encode()
    except UnicodeEncodeError:
        hint = "rename it, or send the tree as a tar stream"
        raise LocalFileError(f"cannot copy {name!a}: its name is not UTF-8", hint=hint) from None
    return entry.tobuf(tarfile.PAX_FORMAT, "utf-8")
