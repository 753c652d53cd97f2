"""What a run says of the table as a whole."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from planted import REDSHIFT, galaxies

from annotator import InputError, Photometry, annotate, train_mass, train_redshift
from annotator.analysis.mock import mock_catalogue

BANDS = Photometry(bands="g,r,i,z")


@pytest.fixture(scope="module", params=["redshift", "mass"])
def formula(request):
    training = mock_catalogue(3000, seed=1)
    if request.param == "redshift":
        return train_redshift(training, target="z_true", photometry=BANDS, terms=8)
    return train_mass(training, target="log_mstar_true", redshift="z_true", photometry=BANDS, terms=8)


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(mock_catalogue(6000, seed=2))


def test_a_wrong_zero_point_is_named_with_its_size(formula, table):
    with pytest.warns(UserWarning, match="offset.*--vega") as caught:
        formula.predict(table.assign(r=table["r"] - 0.25))
    listed = dict(re.findall(r"(\w) ([-+]\d\.\d\d)", str(caught[0].message)))
    assert list(listed) == ["r"] and float(listed["r"]) == pytest.approx(-0.25, abs=0.03)
    with warnings.catch_warnings(action="error"):
        formula.predict(table.assign(r=table["r"] - 0.25), photometry=Photometry(vega={"r": 0.25}))


@pytest.mark.filterwarnings("error")
def test_halves_of_the_population_pass_quietly(formula, table):
    for key in table["g"] - table["i"], table["r"] - table["i"], table["i"]:
        for half in table[key > key.median()], table[key <= key.median()]:
            assert np.isfinite(next(iter(formula.predict(half).values()))).mean() > 0.98


def test_a_deep_table_is_written_with_the_reason_for_its_gaps(cli, tmp_path):
    true = galaxies(20_000)
    deep = {band: 10 ** (0.4 * (22.5 - true[band] - 7 * (np.arange(20_000) < 19_000))) for band in "gri"}
    pd.DataFrame(deep | {"kind": np.arange(20_000) % 2}).to_csv(tmp_path / "deep.csv")
    REDSHIFT.save(tmp_path / "z.json")
    words = "-f", tmp_path / "z.json", "--flux", "{band}", "--zeropoint", 22.5, "--where", "kind == 1"
    printed = cli("annotate", tmp_path / "deep.csv", *words, "-o", tmp_path / "out.csv").out
    assert (
        "500 of 10,000 galaxies got values; the main reason for the rest is that i is fainter than 23"
        in printed
    )


@pytest.mark.parametrize(
    ("columns", "cause"), [("g,r,r_err", "look like errors"), ("i,r,g", "reverse order")]
)
def test_misnamed_columns_are_recognised(columns, cause):
    table = galaxies(100)
    with pytest.raises(InputError, match=cause):
        annotate(table | {"g": table["g"] + 0.5}, REDSHIFT, photometry=Photometry(mag=columns, whole=True))
