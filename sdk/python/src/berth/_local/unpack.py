"""Unpacks a tar stream that a machine wrote, so every entry may be an attack.

`tarfile` only decodes headers here. Its reader takes a stream that is cut short for one that has ended, and reads
a long name of any size into memory; its filters refuse absolute links, which are harmless if never written through.
"""

import os
import stat
import tarfile
import threading
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import TypeVar

from berth._errors import LocalFileError
from berth._generated_api.errors import InvalidArchiveError
from berth._local.disk import Draft, replace_with_link, set_time
from berth._values import StrPath

T = TypeVar("T")
Reading = Generator[None, None, T]
"""It yields when it needs more bytes."""

# No setuid or setgid. Owners are never set, so everything belongs to whoever downloads it.
_KEPT_BITS = 0o1777
_EXTENSION_BYTES = 1024 * 1024
_GNU_FIELDS = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_FILES = (tarfile.REGTYPE, tarfile.AREGTYPE, tarfile.CONTTYPE)


class Unpacker:
    """Writes in `target` and nowhere else."""

    def __init__(self, target: StrPath) -> None:
        self._root = Path(os.path.abspath(target))
        self._made_root = not self._root.exists()
        self._root.mkdir(parents=True, exist_ok=True)
        # Known to be directories and not links. That stays true, since no entry may replace a directory.
        self._checked = {self._root}
        self._directories: dict[Path, tarfile.TarInfo] = {}
        self._skipped: list[str] = []
        self._pending = bytearray()
        self._whole = False
        self._reading = self._read_archive()
        # A cancelled download closes this while a thread may still be writing.
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            if not self._whole:
                self._pending += data
                next(self._reading, None)

    def finish(self) -> list[str]:
        """Returns the entries that are neither files, directories nor links."""
        if not self._whole:
            raise _refusal("ends too early")
        # Children first: a parent's final mode may shut us out.
        for path, entry in sorted(self._directories.items(), reverse=True):
            set_time(path, entry.mtime)
            path.chmod(entry.mode & _KEPT_BITS)
        return self._skipped

    def close(self) -> None:
        with self._lock:
            self._reading.close()

    def _pour(self, size: int, write: Callable[[bytes], object]) -> Reading[None]:
        """Hands on `size` bytes, and drops the padding after them."""
        left, padded = size, size + -size % tarfile.BLOCKSIZE
        while padded > 0:
            while not self._pending:
                yield
            piece = bytes(self._pending[:padded])
            del self._pending[:padded]
            write(piece[: max(0, left)])
            left, padded = left - len(piece), padded - len(piece)

    def _take(self, size: int) -> Reading[bytes]:
        taken = bytearray()
        yield from self._pour(size, taken.extend)
        return bytes(taken)

    def _read_archive(self) -> Reading[None]:
        extended: dict[str, str] = {}
        try:
            while any(block := (yield from self._take(tarfile.BLOCKSIZE))):
                entry = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
                if entry.type in (tarfile.XHDTYPE, tarfile.XGLTYPE, *_GNU_FIELDS):
                    if entry.size > _EXTENSION_BYTES:
                        raise ValueError("a header is too long")
                    extended |= _extension(entry.type, (yield from self._take(entry.size)))
                    continue
                entry.name, entry.linkname = extended.get("path", entry.name), extended.get("linkpath", entry.linkname)
                entry.size, entry.mtime = (
                    int(extended.get("size", entry.size)),
                    float(extended.get("mtime", entry.mtime)),
                )
                extended = {}
                yield from self._add(entry)
        except (tarfile.HeaderError, ValueError) as error:
            raise _refusal(f"is damaged ({error})") from error
        self._whole = True

    def _add(self, entry: tarfile.TarInfo) -> Reading[None]:
        path = self._place_of(entry.name)
        if entry.isdir():
            self._add_directory(entry, path)
        elif not (entry.type in _FILES or entry.issym() or entry.islnk()):
            self._skipped.append(entry.name)
            yield from self._pour(entry.size, len)
        elif path == self._root or stat.S_ISDIR(_kind(path)):
            raise _clash(path, "a directory", "a file or a link")
        elif entry.issym():
            replace_with_link(path, partial(os.symlink, entry.linkname))
            set_time(path, entry.mtime)
        elif entry.islnk():
            self._add_hard_link(entry.linkname, path)
        else:
            with Draft(path) as draft:
                yield from self._pour(entry.size, draft.write)
                draft.keep(entry.mode & _KEPT_BITS, entry.mtime, durable=False)

    def _add_directory(self, entry: tarfile.TarInfo, path: Path) -> None:
        # The caller's own directory keeps its mode.
        if path != self._root or self._made_root:
            self._enter(path)
            # Writable by its owner, and by nobody else, until it has been filled.
            path.chmod(entry.mode & 0o755 | 0o700)
            self._directories[path] = entry

    def _add_hard_link(self, name: str, path: Path) -> None:
        original = self._place_of(name)
        # Some systems' link() follows a symbolic link, which could lead outside.
        if stat.S_ISLNK(_kind(original)):
            replace_with_link(path, partial(os.symlink, os.readlink(original)))
        elif stat.S_ISREG(_kind(original)):
            replace_with_link(path, partial(os.link, original))
        else:
            raise _refusal(f"links to a file that it does not hold: {name!r}")

    def _place_of(self, name: str) -> Path:
        """Where a name from the archive belongs. Every directory above that place is a real one, under the root."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        special = "\0\\:" if os.name == "nt" else "\0"
        if name.startswith("/") or ".." in parts or any(character in name for character in special):
            raise _refusal(f"names a path outside the directory: {name!r}")
        path = self._root
        for part in parts:
            self._enter(path)
            path /= part
        return path

    def _enter(self, directory: Path) -> None:
        if directory in self._checked:
            return
        kind = _kind(directory)
        if not kind:
            directory.mkdir()
        elif not stat.S_ISDIR(kind):
            raise _clash(directory, "a link" if stat.S_ISLNK(kind) else "a file", "a directory")
        self._checked.add(directory)


def _extension(kind: bytes, data: bytes) -> dict[str, str]:
    if kind in _GNU_FIELDS:
        return {_GNU_FIELDS[kind]: os.fsdecode(data.partition(b"\0")[0])}
    fields, start = {}, 0
    while kind == tarfile.XHDTYPE and start < len(data):
        space = data.index(b" ", start)
        end = start + int(data[start:space])
        if end <= space:
            raise ValueError("a record has no length")
        key, _, value = os.fsdecode(data[space + 1 : end - 1]).partition("=")
        if key in ("path", "linkpath", "size", "mtime"):
            fields[key] = value
        start = end
    return fields


def _kind(path: Path) -> int:
    try:
        return path.lstat().st_mode
    except FileNotFoundError:
        return 0


def _refusal(fault: str) -> InvalidArchiveError:
    hint = "nothing was written outside the target; try again, and if it recurs, do not trust this machine"
    return InvalidArchiveError(f"the archive that the machine sent {fault}", hint=hint)


def _clash(path: Path, found: str, wanted: str) -> LocalFileError:
    message = f"cannot write {str(path)!r}: it is {found} here, and {wanted} in the machine"
    return LocalFileError(message, hint="move it away, or copy to another place")
