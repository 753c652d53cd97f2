"""Typed records of options, and the functions that take a record's fields as keywords."""

import dataclasses
import functools
import inspect
import numbers
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

from annotator.errors import InputError

T = TypeVar("T")
#: Told the number of rows just finished, and the number in all if that is known.
Progress = Callable[[int, int | None], None]
type_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def no_progress(done: int, total: int | None) -> None:
    pass


def option(name: str) -> str:
    """How the command line spells a keyword."""
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """A record that refuses unknown names, and values that do not fit their annotations."""

    def __new__(cls, **given: Any) -> Self:
        if unknown := [name for name in given if name not in type_hints(cls)]:
            from difflib import get_close_matches

            known = get_close_matches(unknown[0], type_hints(cls), n=1) or type_hints(cls)
            raise InputError(f"there is no option {unknown[0]!r}: did you mean {' or '.join(known)}?")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, hint in type_hints(type(self)).items():
            value = getattr(self, name)
            try:
                if value is not getattr(type(self), name, dataclasses.MISSING):
                    object.__setattr__(self, name, _conformed(value, hint))
            except TypeError:
                wanted = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(hint)).replace(
                    "Literal", "one of "
                )
                given = repr(value)[:40] if isinstance(value, str | float) else f"a {type(value).__name__}"
                raise InputError(f"{name} takes {wanted}, and was given {given}.") from None

    def only(self, kind: type[T]) -> T:
        """The options of a class from which this record derives."""
        return kind(**{name: getattr(self, name) for name in type_hints(kind)})


def _conformed(value: Any, hint: Any) -> Any:
    """The value, with sequences as tuples and comma-separated names split. Raises TypeError."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        for choice in args[:-1]:
            try:
                return _conformed(value, choice)
            except TypeError:
                continue
        return _conformed(value, args[-1])
    if origin is Sequence and isinstance(value, Iterable) and not isinstance(value, Mapping):
        items = value.split(",") if isinstance(value, str) else value
        return tuple(_conformed(item, args[0]) for item in items)
    if hint in (int, bool) and (isinstance(value, numbers.Integral) or type(value).__name__ == "bool"):
        return hint(value)
    if origin is Literal:
        if isinstance(value, str) and value in args:
            return value
    elif hint is Any or isinstance(value, numbers.Real if hint is float else origin or hint):
        return value
    raise TypeError


def keywords(function: Callable[..., T]) -> Callable[..., T]:
    """Make a function of a record, `options`, take the record's fields. None leaves a field its default."""
    signature = inspect.signature(function)
    *own, last = signature.parameters.values()
    record, names = last.annotation, {parameter.name for parameter in own}
    fields = inspect.signature(record.__init__).parameters
    shown = signature.replace(parameters=[*own, *list(fields.values())[1:]])

    @functools.wraps(function)
    def call(*args: Any, **given: Any) -> T:
        direct = {name: given.pop(name) for name in names & given.keys()}
        given = {name: value for name, value in given.items() if value is not None or name not in fields}
        record.__new__(record, **given)  # names a misspelt keyword, and suggests the right one
        try:
            shown.bind(*args, **direct, **given)
        except TypeError as error:
            raise InputError(f"{function.__name__}: {error}.") from None
        return function(*args, **direct, options=record(**given))

    call.__signature__ = shown  # type: ignore[attr-defined]
    return call
