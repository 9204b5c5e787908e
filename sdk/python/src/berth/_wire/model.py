"""Turns the API's JSON into objects, by the annotations of their classes."""

import re
from base64 import b64decode
from datetime import datetime, timezone
from functools import cache
from keyword import iskeyword
from types import UnionType
from typing import Any, ClassVar, Union, get_args, get_origin, get_type_hints

Json = dict[str, Any]


@cache
def snake(name: str) -> str:
    cased = re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)
    return f"{cased}_" if iskeyword(cased) else cased


class Model:
    """An object that the server sent. Fields that are newer than this SDK are in `raw`, and missing ones are None."""

    raw: Json
    """Its JSON, under the API's own names."""
    _hidden: ClassVar[tuple[str, ...]] = ()

    def __init__(self, raw: Json) -> None:
        self._load(raw)

    def _load(self, raw: Json) -> None:
        given = {snake(name): value for name, value in raw.items()}
        vars(self).update({name: _decode(given.get(name), hint) for name, hint in _fields(type(self)).items()}, raw=raw)

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in _fields(type(self)) if name not in self._hidden)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.raw == other.raw


class Handle(Model):
    """A model whose fields change as they are seen again. Two with one id are equal."""

    id: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        shown = (f"{name}={self.raw[name]!r}" for name in ("id", "name", "state") if name in self.raw)
        return f"<{type(self).__name__} {' '.join(shown)}>"


_known_fields: dict[type, Json] = {}


def _fields(model: type) -> Json:
    """A method wins over a field of the same name."""
    if model not in _known_fields:
        hints = get_type_hints(model).items()
        _known_fields[model] = {name: hint for name, hint in hints if name != "raw" and not hasattr(model, name)}
    return _known_fields[model]


def _decode(value: Any, hint: Any) -> Any:
    if value is None or hint is str:
        return value
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is list:
        return [_decode(item, arguments[0]) for item in value]
    if origin is dict:
        return {key: _decode(item, arguments[1]) for key, item in value.items()}
    if origin in (Union, UnionType):
        if bytes in arguments and isinstance(value, dict):
            return b64decode(value["base64"])
        choices = [choice for choice in arguments if choice is not type(None)]
        return _decode(value, choices[0]) if len(choices) == 1 else value
    if hint is datetime:
        return _time(value)
    if hint is bytes:
        return b64decode(value)
    return hint(value) if isinstance(hint, type) and issubclass(hint, Model) else value


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        # A file in a machine can be dated beyond the years 1 to 9999.
        return (datetime.max if text.startswith("+") else datetime.min).replace(tzinfo=timezone.utc)
