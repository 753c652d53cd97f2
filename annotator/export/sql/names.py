"""Names, text and numbers in a query. Whatever a user's words hold, they stay names or text."""

import re
from collections.abc import Sequence

from annotator.errors import InputError
from annotator.export import reserved
from annotator.export.columns import case_twins
from annotator.export.layout import verbatim
from annotator.export.sql.dialects import Dialect
from annotator.link.program import Program
from annotator.tables.inputs import Input

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_TABLE_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|([^.]+)')


def number(value: float, zero_exponent: str = "E0") -> str:
    """A double in every dialect. Some ADQL parsers need the point, and Qserv takes no plus in an exponent."""
    digits, _, exponent = repr(value).partition("e")
    return (digits if "." in digits else f"{digits}.0") + (f"E{int(exponent)}" if exponent else zero_exponent)


def alias(name: str) -> str:
    """A step's name as a column. Nearly all reserved words are letters alone, and no step's name has __."""
    name = name.lower()
    return f"v__{name}" if re.fullmatch(r"[a-z]+|(int|float|utf)\d+", name) or name in reserved.SQL else name


class Names:
    """Spells the names of one query's table and columns, and its text."""

    def __init__(self, dialect: Dialect, program: Program, keep: Sequence[str], exact_case: bool) -> None:
        self.dialect, self.exact_case = dialect, exact_case
        self.twins = case_twins(program, keep)
        if dialect.folding is None:
            _refuse_twins([item for item in program.inputs if item.kind != "condition"])

    def identifier(self, name: str, *, exact: bool = False) -> str:
        dialect = self.dialect
        if not name or "\0" in name:
            raise InputError(f"{name!r} cannot name a table or a column.")
        exact = exact or self.exact_case
        if _PLAIN.fullmatch(name) and not exact and (dialect.folding or not dialect.has_case):
            if name.lower() not in reserved.SQL:
                return name
            name = {"lower": name.lower(), "upper": name.upper()}.get(dialect.folding or "", name)
        opening, closing = dialect.quotes[0], dialect.quotes[1]
        if "names" in dialect.backslash:
            return verbatim(opening + _escaped(name, closing) + closing)
        return verbatim(opening + name.replace(closing, 2 * closing) + closing)

    def column(self, name: str) -> str:
        return self.identifier(name, exact=name in self.twins and self.dialect.folding is not None)

    def table(self, name: str) -> str:
        """A table such as `schema.table`. A part in double quotes is taken exactly, dots included."""
        if not name.strip("."):
            raise InputError("--table needs the name of a table.")

        def part(match: re.Match[str]) -> str:
            return self.identifier(match[2] or match[1].replace('""', '"'), exact=match[2] is None)

        return _TABLE_PART.sub(part, name)

    def text(self, value: str) -> str:
        dialect = self.dialect
        # Qserv's front end reads a backslash as itself, and its workers as an escape.
        if "\0" in value or ("\\" in value and dialect.layout == "flat"):
            raise InputError(f"this dialect cannot compare a column with {value!r}: change --where.")
        if not dialect.doubles_quotes:
            return verbatim("'" + _escaped(value, "'") + "'")
        value = value.replace("\\", "\\\\") if "text" in dialect.backslash else value
        return verbatim("'" + value.replace("'", "''") + "'")

    def read(self, item: Input) -> str:
        """An input as the table holds it: a number, or for one with a test, a condition."""
        dialect = self.dialect
        column = f"t.{self.column(item.column)}"
        if item.index is not None:
            if dialect.element is None:
                raise InputError(
                    f"{item.label} is an element of a vector, and this dialect has none: "
                    "name the database's own columns with --survey, --mag or --flux."
                )
            column += dialect.element.format(index=item.index, place=item.index + 1)
        if item.test is None:
            return column
        operator, value = item.test
        if isinstance(value, bool):
            return f"{dialect.logical.format(column)} {'<>' if value else '='} 0"
        operator = OPERATORS.get(operator, operator)
        if isinstance(value, str):
            return f"{dialect.trim.format(column)} {operator} {self.text(value.rstrip(' '))}"
        return f"{column} {operator} {value}"


OPERATORS = {"and": "AND", "or": "OR", "==": "=", "!=": "<>"}


def _escaped(text: str, quote: str) -> str:
    text = text.replace("\\", "\\\\").replace(quote, f"\\{quote}")
    return text.replace("\n", "\\n").replace("\r", "\\r").replace("${", "$\\u007b")


def _refuse_twins(inputs: Sequence[Input]) -> None:
    seen: dict[str, Input] = {}
    for item in (item for item in inputs if item.kind != "condition"):
        other = seen.setdefault(item.label.lower(), item)
        if (other.kind, other.band) != (item.kind, item.band):
            raise InputError(
                f"this dialect ignores case, so {other.label} (the {other.role}) and {item.label} "
                f"(the {item.role}) would be one column: give the names that they have in the database."
            )
