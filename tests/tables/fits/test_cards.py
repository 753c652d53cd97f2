"""Card values against astropy's."""

import subprocess
import sys

import planted
import pytest
from astropy.io.fits import Card, Undefined
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.tables.fits.cards import new_card, value_of

NUMBERS = st.integers(-(2**64), 2**64) | st.floats(-1e300, 1e300)
TEXT = st.text("abcXYZ 019-_.,=()[]", max_size=200)


@settings(max_examples=300)
@given(NUMBERS | st.booleans() | TEXT | st.text("a' ", max_size=30), st.sampled_from(["", "[mag] it's 1/2"]))
def test_what_astropy_writes_is_read_as_it_reads_it(value, comment):
    image = Card("KEY", value, comment if len(str(value)) < 20 or len(str(value)) > 70 else "").image
    expected = Card.fromstring(image).value
    assert (value_of(image), type(value_of(image))) == (expected, type(expected))


@settings(max_examples=300)
@given(NUMBERS | TEXT.map(str.rstrip))
def test_astropy_reads_what_is_written(value):
    card = Card.fromstring(new_card("KEY", value, "a comment"))
    card.verify("exception")
    assert card.value == value


@pytest.mark.parametrize(
    "field",
    [
        "1.5D3",
        "+.5e-2 / x",
        "007",
        "- 12",
        "3.",
        "T/ yes",
        "",
        " / none",
        "''",
        "'  a  '",
        "'a/b' / c",
        "'it's'",
    ],
)
def test_free_format_values(field):
    image = f"KEY     = {field}".ljust(80)
    expected = Card.fromstring(image).value
    assert value_of(image) == (None if isinstance(expected, Undefined) else expected)


def test_annotating_fits_imports_nothing_heavy(tmp_path):
    Table(planted.galaxies(10)).write(tmp_path / "in.fits")
    planted.REDSHIFT.save(tmp_path / "z.json")
    script = (
        "import sys, annotator; annotator.annotate('in.fits', 'z.json', 'out.fits');"
        "print(*{'astropy', 'sympy', 'scipy', 'matplotlib', 'pyarrow', 'llvmlite'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "\n"
