"""Dataclasses to and from plain JSON values, checked against their type annotations."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from annotator.errors import InputError
from annotator.options import type_hints

T = TypeVar("T")
MAX_NESTING = 8


def to_record(value: Any) -> Any:
    """Plain lists and dictionaries, leaving out fields that hold their default."""
    if dataclasses.is_dataclass(value):
        fields = [item for item in dataclasses.fields(value) if not _is_default(value, item)]
        return {item.name: to_record(getattr(value, item.name)) for item in fields}
    if isinstance(value, Mapping):
        return {key: to_record(item) for key, item in value.items()}
    return [to_record(item) for item in value] if isinstance(value, list | tuple) else value


def _is_default(owner: Any, item: dataclasses.Field[Any]) -> bool:
    default = item.default if item.default_factory is dataclasses.MISSING else item.default_factory()
    return bool(getattr(owner, item.name) == default)


def from_record(kind: type[T], record: Any, place: str, **ready: Any) -> T:
    """An instance of a dataclass. `ready` holds fields that the caller has already made."""
    if not isinstance(record, dict):
        raise InputError(f"{place} must be an object.")
    hints = type_hints(kind)
    if unknown := [key for key in record if key not in hints]:
        raise InputError(f"{place} has an unknown entry {unknown[0][:40]!r}.")
    for item in dataclasses.fields(kind):  # type: ignore[arg-type]
        optional = item.default is not dataclasses.MISSING or item.default_factory is not dataclasses.MISSING
        if not optional and item.name not in record and item.name not in ready:
            raise InputError(f"{place} lacks {item.name!r}.")
    return kind(**{key: _value(hints[key], item, key) for key, item in record.items()}, **ready)


def _value(hint: Any, value: Any, place: str) -> Any:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return _free(value, place, MAX_NESTING)
    if origin is types.UnionType:
        return None if value is None else _value(args[0], value, place)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return from_record(hint, value, place)
    if origin in (tuple, Sequence) and isinstance(value, list):
        return tuple(_value(args[0], item, place) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {_value(str, key, place): _value(args[1], item, place) for key, item in value.items()}
    if hint is float and type(value) in (int, float) and abs(value) < 1e300:
        return float(value)
    if hint is str and isinstance(value, str) and not any("\ud800" <= c <= "\udfff" for c in value):
        return value
    if (hint in (int, bool) and type(value) is hint) or (origin is Literal and value in args):
        return value
    raise InputError(f"{place!r} holds a value of the wrong kind.")


def _free(value: Any, place: str, depth: int) -> Any:
    if isinstance(value, dict | list):
        if depth == 0:
            raise InputError(f"{place!r} is nested more than {MAX_NESTING} deep.")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _free(item, place, depth - 1)
    elif value is not None and not isinstance(value, bool):
        _value(str if isinstance(value, str) else float, value, place)
    return value
