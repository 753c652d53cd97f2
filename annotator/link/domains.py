"""Keeping a formula's steps finite where its author has not.

An operation that could leave its domain gets a safe argument, and a condition that it needed none. Every
language then computes the same thing, and no row can abort a database query.
"""

from annotator.errors import InputError
from annotator.formula.expression import CONDITIONS, Expr, Op, apply, names, substitute, walk
from annotator.formula.model import Formula
from annotator.formula.steps import Builder, fill

_NEEDS = {"sqrt": "x >= 0", "log10": "x > 1e-300", "/": "abs(x) > 1e-300", "exp": "x < 80"}
_POSITIVE, _NOT_NEGATIVE, _ANY = 2, 1, 0


class Domains:
    def __init__(self, builder: Builder, formula: Formula) -> None:
        self._builder = builder
        self._steps = {s.name: s.range.hold(s.expr) if s.range else s.expr for s in formula.steps}
        self._signs = {
            f"err_{band.name}": _POSITIVE if band.error else _NOT_NEGATIVE for band in formula.bands
        }
        #: For each step that may be undefined, the condition that it is not.
        self.defined: dict[str, Expr] = {}

    def _sign(self, expr: Expr) -> int:
        """What is known of the sign on every row."""
        if isinstance(expr, str):
            if expr not in self._signs:
                self._signs[expr] = self._sign(self._steps[expr]) if expr in self._steps else _ANY
            return self._signs[expr]
        if not isinstance(expr, Op):
            return (expr > 0) + (expr >= 0)
        match expr:
            case Op("exp", _):
                return _POSITIVE
            case Op("abs", _):
                return _NOT_NEGATIVE
            case Op("sqrt", (x,)):
                return max(self._sign(x), _NOT_NEGATIVE)
            case Op("*", (a, b)) if a == b:
                return max(self._sign(a), _NOT_NEGATIVE)
            case Op("+", (a, b)):
                return (first := self._sign(b)) and (second := self._sign(a)) and max(first, second)
            case Op("max", args):
                return max(map(self._sign, args))
            case Op("*" | "/" | "min", args) | Op("select" | "clamp", (_, *args)):
                return min(map(self._sign, args))
        return _ANY

    def _is_safe(self, name: str, x: Expr) -> bool:
        while isinstance(x, str) and x in self._steps and name == "exp":
            x = self._steps[x]
        if name == "exp":
            return isinstance(x, Op) and x.name in ("clamp", "min") and isinstance(x.args[-1], float)
        return self._sign(x) >= (_NOT_NEGATIVE if name == "sqrt" else _POSITIVE) or self._stays_positive(x)

    def _stays_positive(self, x: Expr) -> bool:
        """For a function of one clamped step, such as the distance, by trying it along its range."""
        match [(name, self._steps.get(name)) for name in set(names(x))]:
            case [(name, Op("clamp", (_, float() as low, float() as high)))]:
                try:
                    values = [substitute(x, {name: low + (high - low) * n / 24}) for n in range(25)]
                except InputError:
                    return False
                return all(isinstance(value, float) and value > 0 for value in values)
        return False

    def guarded(self, name: str, expr: Expr, values: dict[str, Expr]) -> Expr:
        """A step's expression in the program's names, safe on every row."""
        risky = (
            self._is_risky(item) if isinstance(item, Op) else item in self.defined for item in walk(expr)
        )
        if not any(risky):
            return substitute(expr, values)
        safe, defined = self._visit(expr, values)
        if defined is not True:
            self.defined[name] = self._builder.add(f"{name}_defined", defined)
        return safe

    def _is_risky(self, op: Op) -> bool:
        return (
            op.name in _NEEDS
            and not isinstance(op.args[-1], float)
            and not self._is_safe(op.name, op.args[-1])
        )

    def _visit(self, expr: Expr, values: dict[str, Expr]) -> tuple[Expr, Expr]:
        """The safe expression, and the condition that it is defined. An undefined comparison is false."""
        if not isinstance(expr, Op):
            return substitute(expr, values), self.defined.get(str(expr), True)
        args, defined = map(list, zip(*(self._visit(arg, values) for arg in expr.args), strict=True))
        if expr.name in CONDITIONS:
            return apply("and", *defined, apply(expr.name, *args)), True
        if expr.name == "select" and defined[1:] != [True, True]:
            test = self._builder.add("test", args[0])
            cases = fill("(c and a) or (select(c, 0, 1) > 0 and b)", c=test, a=defined[1], b=defined[2])
            return apply("select", test, *args[1:]), cases
        if self._is_risky(expr):
            x = self._builder.add("argument", args[-1])
            defined.append(inside := self._builder.let("in_domain", _NEEDS[expr.name], x=x))
            args[-1] = apply("select", inside, apply("max", x, -80.0) if expr.name == "exp" else x, 1.0)
        return apply(expr.name, *args), apply("and", *defined)
