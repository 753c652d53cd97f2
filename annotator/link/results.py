"""The columns of one quantity, and the choice among several formulas for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from annotator.formula.expression import Expr, apply, total
from annotator.formula.quantity import Quantity
from annotator.formula.steps import Builder
from annotator.link.estimate import Estimate
from annotator.link.program import NO_VALUE, Flag, Output

_CLEAR_NAMES = {
    Flag.MISSING: "complete",
    Flag.AT_LIMIT: "detected",
    Flag.AT_EDGE: "inside",
    Flag.OUTSIDE: "near",
    Flag.UNSELECTED: "selected",
    Flag.USED_Z_PHOT: "own_redshift",
    Flag.WITHOUT_BAND: "all_bands",
}


@dataclass
class Result:
    quantity: Quantity
    #: For each flag bit, the condition that keeps it clear.
    clear: dict[Flag, Expr]
    flag: Expr
    #: The condition that the row gets values.
    usable: Expr
    #: By role.
    columns: dict[str, Output] = field(default_factory=dict)

    @classmethod
    def of(cls, builder: Builder, quantity: Quantity, estimate: Estimate) -> "Result":
        label = quantity.label
        clear = {flag: builder.add(f"{label}_{_CLEAR_NAMES[flag]}", estimate.holds(flag)) for flag in Flag}
        # Each of these stands alone: nothing more is worth saying of such a row.
        alone = (Flag.MISSING, Flag.UNSELECTED)
        flag = total([apply("select", clear[bit], 0.0, float(bit)) for bit in Flag if bit not in alone])
        for bit in alone:
            flag = apply("select", clear[bit], flag, float(bit))
        flag = builder.add(f"{label}_bits", flag)
        usable = builder.add(f"{label}_usable", apply("and", *(clear[bit] for bit in NO_VALUE)))
        return cls(quantity, clear, flag, usable)

    def add(self, role: str, value: Expr, description: str = "") -> None:
        """Add a column, named after the quantity and its role."""
        quantity = self.quantity
        suffix, description = {
            "value": ("", quantity.description),
            "error": (
                "_err",
                f"68% half-width of the {quantity.name}" + f" in {quantity.unit}" * bool(quantity.unit),
            ),
            "flag": ("_flag", f"{quantity.name} flag bits"),
        }.get(role, (f"_{role}", description))
        output = Output(
            quantity.column + suffix, value, self.usable, "float32", description, quantity.name, role
        )
        self.columns[role] = (
            replace(output, valid=True, dtype="int16") if role in ("flag", "formula") else output
        )

    def as_input(self) -> Estimate:
        values = {role: self.columns[role].value for role in ("value", "error")}
        return Estimate(values, clear={flag: [test] for flag, test in self.clear.items()})


def first_usable(builder: Builder, results: Sequence[Result]) -> Result:
    """For each row the first result with flag 0, else the first with a value, else the first."""
    first, label = results[0], results[0].quantity.label
    if len(results) == 1:
        return first
    choice: Expr = 0.0
    for tests in ([result.usable for result in results], [apply("and", *r.clear.values()) for r in results]):
        for number, test in reversed(list(enumerate(tests, 1))):
            choice = builder.add(f"{label}_choice", apply("select", test, float(number), choice))
    later = [
        builder.add(f"{label}_from_{n}", apply("==", choice, float(n))) for n in range(2, len(results) + 1)
    ]
    taken = [builder.add(f"{label}_from_1", apply("<", choice, 1.5)), *later]

    def chosen(name: str, values: Sequence[Expr]) -> Expr:
        value = values[0]
        for test, other in zip(later, values[1:], strict=True):
            value = builder.add(f"{label}_{name}", apply("select", test, other, value))
        return value

    def holds(name: str, tests: Sequence[Expr]) -> Expr:
        cases = (apply("and", own, test) for own, test in zip(taken, tests, strict=True))
        return tests[0] if len(set(tests)) == 1 else builder.add(f"{label}_{name}", apply("or", *cases))

    joined = Result(
        first.quantity,
        {flag: holds(_CLEAR_NAMES[flag], [result.clear[flag] for result in results]) for flag in Flag},
        chosen("bits", [result.flag for result in results]),
        builder.add(f"{label}_usable", apply("or", *(result.usable for result in results))),
    )
    for role, model in {role: o for result in results for role, o in result.columns.items()}.items():
        own = [result.columns.get(role) for result in results]
        joined.add(role, chosen(role, [o.value if o else 0.0 for o in own]), model.description)
        if None in own:
            valid = holds(f"has_{role}", [o.valid if o else False for o in own])
            joined.columns[role] = replace(joined.columns[role], valid=valid)
    joined.add("formula", choice, f"which {first.quantity.name} formula gave the value, from 1 (0 for none)")
    return joined
