"""Rebuild the built-in formulas and the gallery from the public catalogues.

python -m annotator.formulas.build DATA [NAME ...]
"""

import argparse
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from annotator.formula.model import Formula
from annotator.formulas import deep, gallery, learned, paper, published, simulated

FOLDER = Path(__file__).parent
RECIPES: dict[str, Callable[[Path], Formula]] = {
    **learned.RECIPES,
    **deep.RECIPES,
    **paper.RECIPES,
    **published.RECIPES,
    **simulated.RECIPES,
}


def build(name: str, data: Path) -> Formula:
    formula = RECIPES[name](data)
    about = tomllib.loads((FOLDER / "about.toml").read_text(encoding="utf-8")).get(name, {})
    return replace(formula, name=name, about={**about, **formula.about})


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the built-in formulas and the gallery.")
    parser.add_argument("data", metavar="DATA", type=Path, help="the folder of public catalogues")
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"only some of {', '.join(RECIPES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - RECIPES.keys():
        parser.error(f"{min(unknown)} is not a built-in formula")
    for name in arguments.names or RECIPES:
        formula = build(name, arguments.data)
        formula.save(FOLDER / f"{name}.json", overwrite=True)
        print(f"{name}: {formula.form}, {formula.coefficients} coefficients, {dict(formula.scores)}")
    gallery.write()


if __name__ == "__main__":
    main()
