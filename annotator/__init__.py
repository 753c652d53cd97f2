"""Closed formulas for galaxy redshift and stellar mass."""

from importlib import import_module

__version__ = "0.2.0"

# Names are imported on first use, so that the command starts without numpy or astropy.
_HOMES = {
    "Formula": "formula.model",
    "InputError": "errors",
    "Photometry": "formula.photometry",
    "annotate": "catalogue.annotate",
    "evaluate": "analysis.evaluation.scoring",
    "load": "formula.file",
    "mass_function": "analysis.mass_function.estimate",
    "nz": "analysis.nz.estimate",
    "survey": "link.surveys",
    "train_mass": "training.mass",
    "train_property": "training.property",
    "train_redshift": "training.redshift",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
