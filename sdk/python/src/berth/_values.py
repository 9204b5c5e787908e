"""The forms in which arguments are taken."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Literal, Protocol, TypeAlias, TypedDict, TypeVar, cast

__all__ = ["CommandLine", "Duration", "LabelFilter", "Moment", "RecipeFile", "Size", "SnapshotReference", "StrPath"]

T = TypeVar("T", bound="StrPath")

Size: TypeAlias = int | str
"""Bytes, or a size such as "512M" or "2G". Every unit is a power of 1024."""

Duration: TypeAlias = timedelta | float | str
"""A timedelta, seconds, or a duration such as "90s", "1h30m" or "7d"."""

Moment: TypeAlias = date | Duration
"""A time, or how long ago. A datetime with no zone is in this computer's."""

StrPath: TypeAlias = str | os.PathLike[str]

CommandLine: TypeAlias = str | Sequence[StrPath]
"""A string is run by a shell. A list is run as it stands."""

LabelFilter: TypeAlias = Mapping[str, str] | Sequence[str]
"""Labels that must all be present: {"team": "web"}, or ["team=web", "owner"], where a bare key matches any value."""

Button: TypeAlias = Literal["left", "middle", "right"]
Direction: TypeAlias = Literal["up", "down", "left", "right"]


class HasId(Protocol):
    @property
    def id(self) -> str: ...


SnapshotReference: TypeAlias = str | HasId
"""A snapshot, its id, or its name."""


class RecipeFile(TypedDict, total=False):
    """A file or a directory of this computer's, or a file's text. Give one of `source` and `content`."""

    source: StrPath
    content: str
    path: StrPath
    """Where it goes. By default, the same relative path as `source`, from the user's home."""
    mode: str
    """Of a single file, in octal: "755". By default, its source's."""
    user: str
    exclude: Sequence[str]
    """To leave out of a directory: a name at any depth, or a path from the top if it holds a slash. `*` matches."""


def seconds(duration: timedelta | float) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def several(given: T | Sequence[T]) -> list[T]:
    """One value or many, as a list. A string is one."""
    return [cast(T, given)] if isinstance(given, str | os.PathLike) else list(given)
