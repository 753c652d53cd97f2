"""What differs between the SQL dialects. A new dialect is one more record here."""

from dataclasses import dataclass, replace
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Formats take their one argument as {}."""

    #: How steps are stacked: in a WITH list, in nested sub-selects, or written out in one SELECT.
    layout: Literal["with", "nested", "flat"] = "with"
    #: The most sub-selects that may be nested. More become a WITH list.
    deepest: int = 10_000
    #: The nesting allowed to a step, and to an expression with all its steps written out.
    nesting: int = 12
    flat_nesting: int = 150
    #: The most SELECTs in a query, and the most columns in one.
    most_selects: int = 120
    most_columns: int = 1000
    has_case: bool = True
    #: The two-argument minimum and maximum, if there are any.
    extremes: tuple[str, str] | None = ("LEAST", "GREATEST")
    log10: str = "LOG10({})"
    #: A column as a double.
    widen: str = "CAST({} AS DOUBLE)"
    #: Whether even 1.0E0 is a decimal, so that a choice between two such numbers would be one too.
    decimal_literals: bool = False
    #: The result of functions as a double. CDS's ADQL library computes them as PostgreSQL's decimals, whose
    #: digits would grow from one sub-select to the next, and with them the time.
    refloat: str = "{}"
    #: What makes 1.5 a double, or nothing where it would make no difference.
    exponent: str = "E0"
    #: That two columns are equal or both null, in a form that a join can hash or index.
    same: str = "{0} IS NOT DISTINCT FROM {1}"
    #: A logical or integer column as an integer.
    logical: str = "{}"
    #: A text column without trailing blanks, where comparisons would count them.
    trim: str = "RTRIM({})"
    #: An element of a vector column, from its `index` (from 0) or its `place` (from 1).
    element: str | None = None
    #: The clause for the first rows. It follows SELECT if it starts with TOP.
    limit: str = "LIMIT {}"
    #: A clause that stops the engine from merging a sub-select into its user and so repeating its work.
    fence: str = ""
    #: The same, for engines that need it only to keep a later WHERE out of the sub-select.
    filter_fence: str = ""
    table_alias: str = " AS "
    quotes: str = '""'
    #: The case to which unquoted names are folded, where quoted ones are case-sensitive; "any" if unknown.
    folding: Literal["lower", "upper", "any"] | None = None
    #: Where a backslash escapes the next character.
    backslash: tuple[Literal["text", "names"], ...] = ()
    #: Whether a quote within text is written twice, and not escaped.
    doubles_quotes: bool = True
    #: For the query's comments.
    advice: str = ""
    #: The longest query that is written, in characters.
    longest: int = 1_000_000


#: What makes any dialect write one SELECT.
FLAT: dict[str, Any] = {"layout": "flat", "fence": "", "longest": 200_000}
_ADQL = Dialect(
    layout="nested",
    has_case=False,
    extremes=None,
    widen="1.0E0*{}",
    refloat="{} + 0.0E0*PI()",
    same="{0} = {1}",
    trim="{}",
    limit="TOP {}",
    fence="TOP 2147483647",
    folding="any",
)
DIALECTS = {
    "adql": _ADQL,
    "qserv": replace(_ADQL, folding=None, **FLAT),
    "tsql": Dialect(
        layout="nested",
        deepest=31,
        nesting=9,  # with the steps merged into it, within ten CASEs, which count double
        flat_nesting=20,
        extremes=None,
        widen="CAST({} AS FLOAT)",
        same="EXISTS (SELECT {0} INTERSECT SELECT {1})",
        trim="{}",
        limit="TOP {}",
        fence="TOP 9223372036854775807",
        quotes="[]",
    ),
    "postgres": Dialect(
        layout="nested",
        widen="CAST({} AS DOUBLE PRECISION)",
        decimal_literals=True,
        exponent="",
        same="ARRAY[{0}] = ARRAY[{1}]",
        most_columns=1664,
        logical="CAST({} AS INTEGER)",
        element="[{place}]",
        fence="OFFSET 0",
        folding="lower",
        advice="Below a million rows, SET jit = off first: compiling a long formula takes seconds.",
    ),
    "mysql": Dialect(
        layout="nested",
        widen="1.0E0*{}",
        same="{0} <=> {1}",
        most_selects=62,
        fence="LIMIT 18446744073709551615",
        quotes="``",
        backslash=("text",),
    ),
    "sqlite": Dialect(
        nesting=9,  # its parser overflows soon after
        flat_nesting=28,
        extremes=("MIN", "MAX"),
        widen="CAST({} AS REAL)",
        exponent="",
        same="{0} IS {1}",
        most_columns=2000,
        fence="LIMIT -1 OFFSET 0",
    ),
    "duckdb": Dialect(logical="CAST({} AS INTEGER)", element="[{place}]", filter_fence="OFFSET 0"),
    "spark": Dialect(
        filter_fence="LIMIT 2147483647",
        logical="CAST({} AS INT)",
        element="[{index}]",
        quotes="``",
        backslash=("text",),
        doubles_quotes=False,
    ),
    "bigquery": Dialect(
        widen="CAST({} AS FLOAT64)",
        filter_fence="LIMIT 9223372036854775807",
        logical="CAST({} AS INT64)",
        element="[SAFE_OFFSET({index})]",
        quotes="``",
        backslash=("text", "names"),
        doubles_quotes=False,
    ),
    "oracle": Dialect(
        log10="LOG(10, {})",
        widen="CAST({} AS BINARY_DOUBLE)",
        decimal_literals=True,
        same="DECODE({0}, {1}, 1, 0) = 1",
        limit="FETCH FIRST {} ROWS ONLY",
        fence="OFFSET 0 ROWS",
        table_alias=" ",
        folding="upper",
    ),
}
