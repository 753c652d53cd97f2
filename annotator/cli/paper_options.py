"""Training options from the two papers: the genetic algorithm, and errors added to a simulation."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from annotator.cli.options import name_list, number_list
from annotator.errors import InputError

_EVOLUTION: dict[str, dict[str, Any]] = {
    "selection": {"choices": ("tournament", "roulette"), "help": "of parents (default: tournament)"},
    "tournament": {"metavar": "N", "type": int, "help": "individuals in a tournament (default: 10)"},
    "mutation": {"metavar": "P", "type": float, "help": "chance that a term is replaced (default: 0.03)"},
    "recombination": {"metavar": "P", "type": float, "help": "chance that a pair breeds (default: 0.5)"},
    "population": {"metavar": "N", "type": int, "help": "individuals in a generation (default: 100)"},
    "generations": {"metavar": "N", "type": int, "help": "in each run (default: 500)"},
    "restarts": {"metavar": "N", "type": int, "help": "independent runs, keeping the best (default: 1)"},
}
_NOISE = ("depths", "redshift_scatter", "redshift_pairs", "pair_columns")


def add_evolution_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the genetic algorithm (Hogan et al. 2015)")
    group.add_argument("--method", choices=("gaz",), help="choose the terms as that paper does")
    for name, settings in _EVOLUTION.items():
        group.add_argument(f"--{name}", **settings)


def add_noise_options(parser: ArgumentParser, *, redshifts: bool) -> None:
    group = parser.add_argument_group("errors to add to a simulation (Kumar et al. 2025)")
    group.add_argument("--depths", metavar="MAG,...", type=number_list, help="each band's 5 sigma depth")
    if redshifts:
        group.add_argument("--redshift-scatter", metavar="S", type=float, help="Gaussian, of dz / (1 + z)")
        group.add_argument("--redshift-pairs", metavar="TABLE", help="or resample the errors of this table")
        group.add_argument("--pair-columns", metavar="TRUE,ESTIMATED", type=name_list, help="its redshifts")
        parser.add_argument("--redshift-split", metavar="Z", type=float, help="fit each side of Z on its own")


def paper_options(arguments: Namespace) -> dict[str, Any]:
    """The library's `noise` and `evolution`."""
    from annotator.training.genetic import Evolution
    from annotator.training.noise import Noise

    noise, evolution = _given(arguments, _NOISE), _given(arguments, _EVOLUTION)
    if evolution and arguments.method is None:
        raise InputError(f"--{next(iter(evolution))} sets the genetic algorithm: add --method gaz.")
    return {
        "noise": Noise(**noise) if noise else None,
        "evolution": Evolution(**evolution) if evolution else None,
    }


def _given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
