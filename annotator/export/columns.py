"""Column names for systems that ignore case."""

from collections import Counter
from collections.abc import Sequence

from annotator.link.program import Program


def case_twins(program: Program, keep: Sequence[str]) -> set[str]:
    """The columns that only their case tells from another, as with z the band and Z the redshift."""
    used = {item.column for item in program.inputs} | set(keep)
    # A table of bare magnitudes may well have a band z that these formulas do not read.
    if any(not binding.flux and binding.mag in (None, "{band}") for binding in program.photometry):
        used.add("z")
    counts = Counter(name.lower() for name in used)
    return {name for name in used if counts[name.lower()] > 1}
