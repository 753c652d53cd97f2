"""Conditions select the rows that SQLite's WHERE does."""

import sqlite3

import numpy as np
import planted
import pytest

from annotator import InputError

NULL = np.nan
EXTRA = {
    "a": np.array([1, 2, 3, NULL, 0, -1]),
    "b": np.array([0, NULL, 3, 1, 2, 0.5]),
    "class": np.array(["GALAXY", "STAR", "it's", "GALAXY", "QSO", "and"]),
    "id": 2**60 + np.arange(6),
    "primary": np.array([True, False, True, True, False, True]),
    "a-b": np.arange(6.0),
}
TABLE = planted.galaxies(6) | EXTRA


@pytest.mark.parametrize(
    ("where", "sql"),
    [
        ("a < 3 and b == 0", None),
        ("a < 2 or b > 0.7", None),
        ("a != 2", None),
        ("not (a < 2 or b >= 3)", None),
        ("NOT a > 1 AND b < 9", None),
        ("0 < a <= 2", "0 < a and a <= 2"),
        ("a / b >= 1", None),
        ("not a / b >= 1", None),
        ("abs(a - b) * 2 > 1", None),
        ("sqrt(a) < 1.2", "a >= 0 and a < 1.44"),
        ("log10(a) < 0.4", "a > 0 and a < 2.5"),
        ("a in (1, 3)", None),
        ("a not in (1, 3)", None),
        ("class == 'GALAXY'", None),
        ("'and' != class and class != \"it's\"", "class not in ('and', 'it''s')"),
        ("class in ('STAR', 'QSO')", None),
        (f"id == {2**60 + 1}", None),
        (f"{2**60 + 3} < id", None),
        ("primary and not a > 2", "`primary` and not a > 2"),
        ("primary == False", "not `primary`"),
        ("`a-b` > 3", None),
    ],
)
def test_selection_agrees_with_sqlite(where, sql):
    database = sqlite3.connect(":memory:")
    database.execute(f"create table t ({', '.join(f'`{name}`' for name in EXTRA)})")
    database.executemany(
        "insert into t values (?,?,?,?,?,?)", zip(*(v.tolist() for v in EXTRA.values()), strict=True)
    )
    expected = [row - 1 for (row,) in database.execute(f"select rowid from t where {sql or where}")]
    database.close()
    result = planted.REDSHIFT.predict(TABLE, where=where)
    assert list(np.flatnonzero(result["z_phot_flag"] == 0)) == expected
    assert set(result["z_phot_flag"][np.isnan(result["z_phot"])]) == {16}


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("a = 3", "cannot read"),
        ("", "cannot read"),
        ("a < 3 # and b < 1", "cannot read"),
        ("a + 1", "not a condition"),
        ("(a < 1) + (b < 1) > 0", "number"),
        ("c < 1", "no column c"),
        ("class < 3", "holds text"),
        ("a == 'x'", "needs text"),
        ("class > 'A'", "== or !="),
        ("__import__('os').getpid() > 1", "not allowed"),
    ],
)
def test_a_bad_condition_is_refused(where, cause):
    with pytest.raises(InputError, match=cause):
        planted.REDSHIFT.predict(TABLE, where=where)
