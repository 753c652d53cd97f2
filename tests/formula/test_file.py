import json

import numpy as np
import planted
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator import InputError, load
from annotator.formula.file import MAX_BYTES, dumps, loads


@pytest.mark.parametrize("formula", [planted.REDSHIFT, planted.MASS])
def test_a_saved_formula_comes_back_whole(tmp_path, formula):
    formula.save(tmp_path / "f.json")
    assert load(tmp_path / "f.json") == formula
    assert load(tmp_path / "f.json").identity == formula.identity


def test_format_version_1_still_opens():
    """The file is as version 1 wrote it, and must never be regenerated."""
    formula = load(planted.__file__.replace("planted.py", "formula_version_1.json"))
    table = planted.galaxies(50)
    np.testing.assert_allclose(
        formula.predict(table)["log_mstar"], planted.true_mass(table, table["z_spec"]), 1e-6
    )
    assert formula.mass.imf == "chabrier" and formula.identity == "c955abd3a6fb"
    assert loads(dumps(formula).encode(), "saved again") == formula


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_is_the_same(encoding):
    assert loads(dumps(planted.MASS).replace("\n", "\r\n").encode(encoding), "f") == planted.MASS


def test_saving_keeps_an_existing_file(tmp_path):
    planted.MASS.save(tmp_path / "f.json")
    with pytest.raises(InputError, match="--overwrite"):
        planted.REDSHIFT.save(tmp_path / "f.json")
    assert load(tmp_path / "f.json") == planted.MASS


def edited(**changes):
    return json.dumps(json.loads(dumps(planted.REDSHIFT)) | changes).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (dumps(planted.REDSHIFT).encode()[:300], "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"{}", "not a formula file"),
        (b" " * (MAX_BYTES + 1), "at most"),
        (edited(version=3), "upgrade"),
        (edited(version="1"), "version"),
        (edited(colour="red"), "unknown entry"),
        (edited(reference="q"), "reference band"),
        (edited(scores={"rms": float("nan")}), "wrong kind"),
        (edited(steps=["value = open('x')", "error = 1"]), "not allowed"),
        (edited(steps=["value = later", "later = 1", "error = 1"]), "not defined"),
        (edited(steps=["value = 1", "value = 2", "error = 1"]), "twice"),
        (edited(steps=["value = mag_g < 1", "error = 1"]), "named value"),
        (edited(steps=["value = (mag_g < 1) * 2", "error = 1"]), "needs a number"),
        (edited(steps=["x; import os = 1"]), "cannot name a step"),
        (edited(steps=[{"step": "value = mag_g", "low": 2, "high": 1}, "error = 1"]), "not in order"),
        (edited(steps=["s0 = mag_g", *(f"s{n + 1} = s{n} + 1" for n in range(99))]), "chain"),
        (edited(steps=[f"s{n} = 1" for n in range(3000)]), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(cli, tmp_path, content, cause):
    (tmp_path / "f.json").write_bytes(content)
    assert cause in cli("show", tmp_path / "f.json", check=False).refusal()


def test_steps_too_deep_for_a_dialect_get_one_line(cli, tmp_path):
    chain = [f"s{n + 1} = s{n} * 1.1" + " + mag_r" * 90 for n in range(77)]
    ranged = {"step": "value = s77", "far_high": 1.0}
    (tmp_path / "f.json").write_bytes(edited(steps=["s0 = mag_g", *chain, ranged, "error = 1"]))
    command = ("export", "-f", tmp_path / "f.json", "--to", "sql", "--dialect", "qserv")
    assert cli(*command, check=False).refusal()


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.integers(0, 10_000), JUNK, st.booleans())
def test_a_file_with_any_entry_changed_works_or_is_refused(place, junk, remove):
    record = json.loads(dumps(planted.MASS))
    everywhere = list(places(record))
    node, key = everywhere[place % len(everywhere)]
    if remove:
        del node[key]
    else:
        node[key] = junk
    try:
        formula = loads(json.dumps(record).encode(), "f")
        result = formula.predict(planted.galaxies(3))
    except InputError as error:
        assert str(error)
    else:
        assert len(result["log_mstar"]) == 3
        assert loads(dumps(formula).encode(), "f") == formula
