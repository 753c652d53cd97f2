"""Surveys' presets: stored photometry options, with each survey's cut for galaxies."""

from functools import cache
from importlib.resources import files
from typing import Any

from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.formula.records import from_record


@cache
def presets() -> dict[str, dict[str, Any]]:
    """Each survey's record: the fields of its Photometry, its built-in `formulas`, and `about`."""
    import tomllib

    return tomllib.loads((files("annotator.link") / "surveys.toml").read_text(encoding="utf-8"))


def survey(name: str) -> Photometry:
    """The photometry of a survey's own tables."""
    if name.lower() not in presets():
        raise InputError(f"unknown survey {name!r}: choose from {', '.join(presets())}.")
    record = {
        key: value for key, value in presets()[name.lower()].items() if key not in ("about", "formulas")
    }
    return from_record(Photometry, record, f"survey {name}", survey=name.lower())
