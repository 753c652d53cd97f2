"""Closed formulas for galaxy redshift and stellar mass."""

from importlib import import_module

__version__ = "0.1.0"

# Names are imported on first use, so that the command starts without numpy or astropy.
_HOMES = {
    "Formula": "formula.model",
    "InputError": "errors",
    "Photometry": "formula.photometry",
    "annotate": "catalogue.annotate",
    "evaluate": "analysis.evaluation",
    "load": "formula.file",
    "mass_function": "analysis.mass_function",
    "survey": "catalogue.surveys",
    "train_mass": "training.mass",
    "train_redshift": "training.redshift",
}
__all__ = [
    "Formula",
    "InputError",
    "Photometry",
    "annotate",
    "evaluate",
    "load",
    "mass_function",
    "survey",
    "train_mass",
    "train_redshift",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
