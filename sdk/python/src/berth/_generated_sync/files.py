# Generated from _async/files.py by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
import os
import posixpath
import stat
from collections.abc import Generator
from functools import partial
from pathlib import Path

from berth._generated_sync.api import Request
from berth._generated_sync.part import Part
from berth._generated_sync.save import save_file, save_tree
from berth._generated_sync.stream import Stream, streaming
from berth._generated_sync.upload import Content
from berth._generated_api import routes
from berth._generated_api.models import FileEvent, FileInfo
from berth._local.disk import locally, replace_with_link
from berth._local.pack import pack_link, pack_tree
from berth._results import Download
from berth._values import StrPath
from berth._wire.encoding import posix


def _octal(mode: int | None) -> str | None:
    return f"{mode:04o}" if isinstance(mode, int) else mode


class Files(Part):
    """A machine's files. `user` owns what is made, and a relative path starts at that user's home. By default, root."""

    def _reading(self, path: StrPath, offset: int | None, length: int | None, user: str | None) -> Request:
        return self._request(routes.readFile, query={"path": path, "offset": offset, "length": length, "user": user})

    def read(
        self, path: StrPath, *, offset: int | None = None, length: int | None = None, user: str | None = None
    ) -> bytes:
        return self._reading(path, offset, length, user).download_bytes()

    def read_text(
        self, path: StrPath, *, offset: int | None = None, length: int | None = None, user: str | None = None
    ) -> str:
        """As UTF-8. A byte that is not becomes U+FFFD."""
        return (self.read(path, offset=offset, length=length, user=user)).decode(errors="replace")

    def stream(
        self, path: StrPath, *, offset: int | None = None, length: int | None = None, user: str | None = None
    ) -> Stream[bytes]:
        """A file of any size, with flat memory. It raises if it is cut short."""
        return self._reading(path, offset, length, user).chunks()

    def write(
        self, path: StrPath, content: Content, *, mode: int | None = None, user: str | None = None
    ) -> FileInfo:
        """Replaces a file in one step, making its directories. A write that is cut short changes nothing."""
        query = {"path": path, "user": user, "mode": _octal(mode)}
        return FileInfo(self._call(routes.writeFile, query=query, upload=content))

    def stat(self, path: StrPath, *, follow: bool = False, user: str | None = None) -> FileInfo:
        """Describes a link itself, unless told to `follow` it."""
        return FileInfo(self._call(routes.statFile, query={"path": path, "follow": follow, "user": user}))

    def list(self, path: StrPath, *, user: str | None = None) -> Stream[FileInfo]:
        """A directory's entries, by name."""
        return self._pages(FileInfo, routes.listFiles, path=path, user=user)

    def mkdir(self, path: StrPath, *, mode: int | None = None, user: str | None = None) -> FileInfo:
        """Makes a directory and its parents."""
        return FileInfo(self._call(routes.makeDirectory, body={"path": path, "user": user, "mode": _octal(mode)}))

    def symlink(self, target: StrPath, path: StrPath, *, user: str | None = None) -> None:
        """Makes a link at `path` that points to `target`."""
        directory, name = posixpath.split(posix(path).rstrip("/"))
        self.write_tree(directory or ".", pack_link(name, posix(target)), user=user)

    def move(self, source: StrPath, to: StrPath, *, user: str | None = None) -> FileInfo:
        return FileInfo(self._call(routes.moveFile, body={"from": source, "to": to, "user": user}))

    def remove(self, path: StrPath, *, recursive: bool = False, user: str | None = None) -> None:
        self._call(routes.removeFile, query={"path": path, "recursive": recursive, "user": user})

    @streaming
    def watch(
        self, path: StrPath, *, recursive: bool = False, user: str | None = None
    ) -> Generator[FileEvent, None, None]:
        """Changes, from a first `ready` event on. If the connection drops it watches again, and yields `overflow`."""
        query = {"path": path, "recursive": recursive, "user": user}
        with self._api.follow(lambda: self._request(routes.watchFiles, query=query), lambda _: False) as events:
            for event in events:
                is_again = "wake" in query and event["type"] == "ready"
                query["wake"] = False
                yield FileEvent({**event, "type": "overflow"} if is_again else event)

    def upload(self, local: StrPath, path: StrPath, *, follow: bool = True, user: str | None = None) -> None:
        """Copies a local file or tree so that it becomes `path`, with modes and links.

        A tree merges into what is there. If `local` is itself a link, `follow` copies what it points to.
        """
        with locally(f"read {os.fspath(local)}"):
            mode = os.stat(local, follow_symlinks=follow).st_mode
            target = os.readlink(local) if stat.S_ISLNK(mode) else None
        if target is not None:
            self.symlink(target, path, user=user)
        elif stat.S_ISDIR(mode):
            self.write_tree(path, partial(pack_tree, local), user=user)
        else:
            self.write(path, Path(local), mode=stat.S_IMODE(mode) if stat.S_ISREG(mode) else None, user=user)

    def download(
        self, path: StrPath, local: StrPath, *, follow: bool = True, user: str | None = None
    ) -> Download:
        """The reverse of `upload`.

        Whatever the machine sends, nothing is written outside `local`, and no owner or setuid bit is kept.
        """
        info = self.stat(path, follow=follow, user=user)
        with locally(f"write {os.fspath(local)}"):
            Path(local).parent.mkdir(parents=True, exist_ok=True)
            # The machine says what is there, and is not believed about a link that was not asked for.
            if not follow and info.type == "symlink" and info.target is not None:
                replace_with_link(local, partial(os.symlink, info.target))
                return Download([])
        if info.type == "directory":
            return Download(save_tree(self._request(routes.readTree, query={"path": path, "user": user}), local))
        save_file(self._reading(path, None, None, user), local, info.mode & 0o777, info.modified_at.timestamp())
        return Download([])

    def read_tree(self, path: StrPath, *, user: str | None = None) -> Stream[bytes]:
        """A directory's contents as a tar stream. The machine writes it, so do not trust it."""
        return self._request(routes.readTree, query={"path": path, "user": user}).chunks()

    def write_tree(self, path: StrPath, tar: Content, *, user: str | None = None) -> None:
        """Unpacks a tar stream into a directory, which is made if need be."""
        self._call(routes.writeTree, query={"path": path, "user": user}, upload=tar)
