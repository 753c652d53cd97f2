"""Building steps that read a table's columns."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from annotator.errors import InputError
from annotator.formula.expression import Expr
from annotator.formula.steps import Builder
from annotator.link.program import Output, Program
from annotator.tables.inputs import Input, Test

#: Finds the column that an input asks for, or raises InputError.
Resolver = Callable[[Input], Input]


class Linker(Builder):
    """A builder whose steps may read columns."""

    def __init__(self, resolve: Resolver = Input.split_index) -> None:
        super().__init__()
        self._resolve = resolve
        self._inputs: dict[tuple[str, Test | None], Input] = {}
        self._bands: dict[str, Input] = {}

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(self._inputs.values())

    def next_formula(self) -> None:
        """Two formulas may know one column as different bands; one formula may not."""
        self._bands = {}

    def read(self, wanted: Input) -> str:
        found = self._resolve(wanted)
        key = (found.label, found.test)
        if key not in self._inputs:
            self._inputs[key] = replace(found, name=self.reserve(found.label))
        known = self._inputs[key]
        if found.kind == "condition":
            return known.name
        if known.kind == "condition":
            known = self._inputs[key] = replace(found, name=known.name)
        same_formula = self._bands.setdefault(found.label, found)
        # A band's own column may be named as its total light.
        same_kind = known.kind.removeprefix("total_") == found.kind.removeprefix("total_")
        if not same_kind or same_formula.band != found.band:
            other = same_formula if same_kind else known
            raise InputError(
                f"column {found.label} would be both the {other.role} and the {found.role}: "
                "name a different column for each."
            )
        return known.name

    def number(self, column: str, kind: str, band: str | None = None, *, otherwise: Expr) -> Expr:
        """A column's value, with `otherwise` for null, NaN and infinity. All later steps are finite."""
        name = self.read(Input(column, kind=kind, band=band))
        hint = f"{kind}_{band}_in" if band else f"{kind}_in"
        return self.let(hint, "select(finite(x), x, otherwise)", x=name, otherwise=otherwise)

    def program(self, outputs: Iterable[Output]) -> Program:
        return Program(self.inputs, tuple(self.steps), ()).giving(tuple(outputs))
