"""The one exception for users' mistakes."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The user's input is at fault. The message is one line that names the cause and the remedy."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name or 'another package'}: install the '{extra}' extra "
            f'(pip install ".[{extra}]" in a clone of galaxy-annotator).'
        ) from error
