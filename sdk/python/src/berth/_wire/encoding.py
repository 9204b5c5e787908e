"""Turns Python's arguments into a request. Only the contract's names are re-cased, so a user's keys never are."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any, Literal, TypeAlias
from urllib.parse import quote

from berth._generated_api.errors import InvalidArgumentError
from berth._values import CommandLine
from berth._wire.model import Json, Model, snake

Shape: TypeAlias = "Mapping[str, Shape] | Literal['json'] | None"
"""An object's fields, where `name?` may be null and `*` is any key; "json" for the user's own data; None for the rest.
A list has the shape of its items."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    query: Sequence[str] = ()
    body: Shape = None
    media_type: str | None = None

    def target(self, parts: Sequence[object], query: Mapping[str, Any]) -> str:
        """The escaped path and query. `parts` are the path's parameters, in order."""
        values = iter(parts)
        path = re.sub(r"\{(\w+)\}", lambda field: _segment(field[1], next(values)), self.path)
        pairs = [
            f"{name}={_escape(name, each)}"
            for name, value in encode(_with_labels(query), dict.fromkeys(self.query)).items()
            for each in (value if isinstance(value, list) else [value])
        ]
        return f"{path}?{'&'.join(pairs)}" if pairs else path

    def content(self, body: Mapping[str, Any]) -> bytes:
        encoded = encode(body, self.body)
        try:
            text = json.dumps(encoded, allow_nan=False, separators=(",", ":"))
            json.loads(text, parse_int=_require_exact)
        except (TypeError, ValueError, RecursionError) as error:
            hint = "give only dicts, lists, strings, finite numbers, booleans and None"
            raise InvalidArgumentError(f"an argument cannot be sent as JSON: {error}", hint=hint) from error
        return text.encode()


def _require_exact(digits: str) -> None:
    """The server's numbers are doubles, so a 64-bit id would come back as another."""
    if abs(int(digits)) > 2**53:
        raise InvalidArgumentError(f"{digits} is too large a number to be stored exactly", hint="give it as a string")


def encode(value: Any, shape: Shape, at: str = "") -> Any:
    if shape == "json" or isinstance(value, str | bytes):
        return value
    if isinstance(value, Mapping):
        return _encode_object(value, shape, at) if isinstance(shape, Mapping) else value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, date):
        return (value.astimezone() if isinstance(value, datetime) else value).isoformat()
    if isinstance(value, os.PathLike):
        return posix(value)
    if isinstance(value, Model) and shape is not None:
        return value.raw
    if isinstance(value, Iterable):
        return [encode(item, shape, f"{at}{index}.") for index, item in enumerate(value)]
    return getattr(value, "id", value)


def _encode_object(given: Mapping[str, Any], shape: Mapping[str, Shape], at: str) -> Json:
    if "*" in shape:
        return {key: encode(value, shape["*"], f"{at}{key}.") for key, value in given.items()}
    fields = {snake(field.rstrip("?")): field for field in shape}
    encoded = {}
    for name, value in given.items():
        field = fields.get(snake(str(name)))
        if field is None:
            near = get_close_matches(str(name), fields, n=1)
            hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(fields)}"
            raise InvalidArgumentError(f"there is no argument {at}{name}", hint=hint, field=f"{at}{name}")
        if value is not None or field.endswith("?") or shape[field] == "json":
            encoded[field.rstrip("?")] = encode(value, shape[field], f"{at}{name}.")
    return encoded


def posix(path: str | os.PathLike[str]) -> str:
    """A path as a machine spells it, whatever this computer is."""
    return path.as_posix() if isinstance(path, PurePath) else os.fspath(path)


def invocation(command: CommandLine | None) -> Json:
    if isinstance(command, os.PathLike):
        return {"argv": [command]}
    return {"shell" if isinstance(command, str) else "argv": command}


def _with_labels(query: Mapping[str, Any]) -> Json:
    rest = dict(query)
    labels = rest.pop("labels", None)
    if labels is not None:
        rest["label"] = [f"{key}={value}" for key, value in labels.items()] if isinstance(labels, Mapping) else labels
    return rest


def _segment(field: str, given: object) -> str:
    value = getattr(given, "id", given)
    # No escaping keeps these from being read as another route.
    if not isinstance(value, str | int) or value in ("", ".", ".."):
        message = f"{field} must be a name or an id, not {value!r}"
        raise InvalidArgumentError(message, hint=f"give the {field}'s name or id", field=field)
    return _escape(field, value)


def _escape(field: str, value: object) -> str:
    try:
        return quote(json.dumps(value) if isinstance(value, bool) else str(value), safe="")
    except UnicodeEncodeError as error:
        raise InvalidArgumentError(f"{field} is not Unicode text", hint="rename it", field=field) from error
