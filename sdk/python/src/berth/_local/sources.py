"""The local files that a recipe names. Each goes by its digest, and its bytes are sent only if the server asks."""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from berth._errors import BerthError, LocalFileError
from berth._local.disk import locally, read_file
from berth._local.pack import pack_tree
from berth._values import StrPath, several
from berth._wire.encoding import posix
from berth._wire.model import Json

# 2000-01-01. Times differ from one checkout to the next, and zip files cannot hold one before 1980.
_FIXED_TIME = 946_684_800
_WILDCARDS = {"*": "[^/]*", "**/": "(.*/)?"}


class LocalSource(NamedTuple):
    field: str
    open: Callable[[], Iterator[bytes]]


@contextmanager
def at_field(field: str) -> Iterator[None]:
    try:
        yield
    except BerthError as error:
        error.field = field
        raise


def excluder(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path, which is relative and has forward slashes, is one that `patterns` leave out."""

    def translate(pattern: str) -> re.Pattern[str]:
        pieces = re.split(r"(\*\*/|\*+)", re.sub(r"^\.?/", "", pattern))
        body = "".join(_WILDCARDS.get(piece, ".*") if "*" in piece else re.escape(piece) for piece in pieces)
        return re.compile(f"{'^' if '/' in pattern else '(^|/)'}{body}\\Z", re.S)

    expressions = [translate(each.rstrip("/")) for each in several(patterns)]
    return lambda path: any(expression.search(path) for expression in expressions)


def describe_recipe(
    recipe: Mapping[str, Any], directory: StrPath, within: StrPath | None
) -> tuple[Json, dict[str, LocalSource]]:
    """The recipe with a digest in place of each local file, and those files by their digests."""
    sources: dict[str, LocalSource] = {}

    def describe(given: Any, field: str) -> Any:
        file = {"source": given} if isinstance(given, str | os.PathLike) else given
        if not isinstance(file, Mapping) or "source" not in file:
            return file
        with at_field(field), locally(f"read {file['source']}"):
            described, open_source = _describe_file(dict(file), Path(os.path.abspath(directory)), within)
        sources[described["upload"]["digest"]] = LocalSource(field, open_source)
        return described

    def with_files(owner: Any, at: str) -> Any:
        if not isinstance(owner, Mapping) or not isinstance(owner.get("files"), list | tuple):
            return owner
        return {**owner, "files": [describe(file, f"{at}files.{index}") for index, file in enumerate(owner["files"])]}

    whole = dict(with_files(recipe, ""))
    if isinstance(whole.get("setup"), list | tuple):
        whole["setup"] = [with_files(step, f"setup.{index}.") for index, step in enumerate(whole["setup"])]
    return whole, sources


def _describe_file(file: Json, directory: Path, within: StrPath | None) -> tuple[Json, Callable[[], Iterator[bytes]]]:
    source, skips = file.pop("source"), excluder(file.pop("exclude", ()))
    given = Path(os.path.abspath(directory / source))
    real = Path(os.path.realpath(given, strict=True))
    if within is not None and not real.is_relative_to(os.path.realpath(within)):
        hint = "move it in there; or, if you trust the recipe, widen `within`"
        raise LocalFileError(f"{source} is outside {os.path.abspath(within)}", hint=hint)
    mode = real.stat().st_mode
    is_tree = stat.S_ISDIR(mode)
    if is_tree and "mode" in file:
        raise LocalFileError(f"{source} is a directory, whose files keep their own modes", hint="leave out mode")
    if not is_tree and not stat.S_ISREG(mode):
        raise LocalFileError(f"{source} is neither a file nor a directory", hint="name another source")

    open_source = partial(pack_tree, real, fixed_time=_FIXED_TIME, skips=skips) if is_tree else partial(read_file, real)
    digest = sha256()
    for piece in open_source():
        digest.update(piece)

    path = posix(file.get("path") or (given.relative_to(directory) if given.is_relative_to(directory) else given.name))
    if not is_tree:
        file.setdefault("mode", f"{mode & 0o777:03o}")
        path = posixpath.join(path, given.name) if posixpath.basename(path) in ("", ".") else path
    upload = {"kind": "tar" if is_tree else "file", "digest": digest.hexdigest()}
    return {**file, "path": path, "upload": upload}, open_source
