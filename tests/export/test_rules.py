"""What each dialect's own documentation demands, for those with no engine here; and the command itself."""

import re
from dataclasses import replace

import pytest
import sqlglot
from export_cases import CASES, HOSTILE
from planted import MASS, REDSHIFT
from sqlglot import exp

from annotator import InputError, Photometry, survey
from annotator.export.sql.dialects import DIALECTS
from annotator.export.targets import TARGETS, export

PORTABLE = {"ABS", "SQRT", "LOG10", "EXP", "FLOOR", "POWER"}
WITH_CASE = {"ABS", "SQRT", "EXP", "CAST"}
FUNCTIONS = {
    "adql": PORTABLE | {"PI"},
    "qserv": PORTABLE,
    "tsql": WITH_CASE | {"LOG10"},
    "spark": WITH_CASE | {"LOG10", "LEAST", "GREATEST", "RTRIM"},
    "bigquery": WITH_CASE | {"LOG10", "LEAST", "GREATEST", "RTRIM"},
    "oracle": WITH_CASE | {"LOG", "LEAST", "GREATEST", "RTRIM"},
}


def code(case, dialect, **options):
    query = case.export("sql", dialect=dialect, table="dr1.Object", keep=["id"], **options)
    return "\n".join(line for line in query.splitlines() if not line.lstrip().startswith("-- "))


def deepest(text, opening, closing):
    depth = most = 0
    for token in re.findall(f"{opening}|{closing}", text):
        depth += 1 if re.fullmatch(opening, token) else -1
        most = max(most, depth)
    return most


@pytest.mark.parametrize(
    ("dialect", "name"),
    [
        (d, name)
        for d in FUNCTIONS
        for name in ("legacy", "polynomial", "blend")
        if (d, name) != ("qserv", "blend")
    ],
)
def test_queries_keep_to_their_dialects_functions_and_literals(dialect, name):
    text = code(CASES[name](), dialect, outputs=["z_phot", "z_phot_err"] if dialect == "qserv" else None)
    assert set(re.findall(r"(\w+)\(", text)) <= FUNCTIONS[dialect]
    assert not re.search(r";|\^|-\s*-|\dE\+|(?<![\w.])\d+\.\d+(?![\dE])", text)
    if dialect in ("adql", "qserv"):
        assert not re.search(r"\b(CASE|CAST|WITH|NULL|COALESCE|LIMIT)\b", text)
    if dialect == "qserv":
        assert text.count("SELECT") == 1 and not re.search(r"(^|[(,*/<>=]|SELECT|AND|OR)\s*-\s*[^\d\s]", text)
    if dialect == "tsql":
        assert deepest(text, r"\bCASE\b", r"\bEND\b") <= 10 and text.count("SELECT") <= 32
    if dialect == "oracle":
        assert not re.search(r"(FROM \S+|^\)) AS ", text, re.M) and text.count("LOG(") == text.count(
            "LOG(10,"
        )


@pytest.mark.parametrize("dialect", ["tsql", "spark", "bigquery", "oracle"])
def test_an_independent_parser_finds_names_and_text_intact(dialect):
    name = "a'b]c`d\\ -- e\nf"
    options = {"photometry": Photometry(mag=[name, "r", "i"]), "where": f"kind == {HOSTILE!r}", "limit": 7}
    formula = replace(REDSHIFT, about={"caution": HOSTILE})
    (tree,) = sqlglot.parse(formula.export("sql", dialect=dialect, table="my-db.select", **options), dialect)
    assert {c.name for c in tree.find_all(exp.Column) if c.table == "t"} == {name, "r", "i", "kind"}
    assert [text.this for text in tree.find_all(exp.Literal) if text.is_string] == [HOSTILE]
    assert ("my-db", "select") in {(table.db, table.name.lower()) for table in tree.find_all(exp.Table)}


def test_qserv_refuses_a_mixture_and_names_the_smaller_option():
    with pytest.raises(InputError, match=r"limit is 200,000: use a formula trained with --compact"):
        CASES["mixture"]().export("sql", dialect="qserv")


def test_a_query_for_rubin_is_flat_or_else_names_a_formula_that_is(cli):
    for dialect in (None, "adql"):
        assert export("lsst-dc2-z-short", "sql", dialect=dialect).count("SELECT") == 1
    for preset in ("rubin", "rubin-cmodel"):
        assert REDSHIFT.export("sql", photometry=survey(preset)).count("SELECT") == 1
    with pytest.raises(InputError, match=r"-f lsst-dc2-z-short.*--dialect adql"):
        export("lsst-dc2-z", "sql", photometry=survey("rubin"))
    result = cli("export", "-f", "lsst-dc2-z", "--to", "sql")
    assert result.out.count("SELECT") > 1 and "Rubin refuses" in result.out and "-z-short" in result.err


def test_a_survey_alone_exports_its_built_ins(cli):
    result = cli("export", "--survey", "legacy", "--to", "sql", "--dialect", "postgres")
    assert "Formulas: legacy-" in result.err and "AS z_phot," in result.out and "AS log_mstar," in result.out
    result = cli("export", "--survey", "rubin", "--to", "sql")
    assert "Formulas: lsst-dc2-z-short\n" in result.err and result.out.count("SELECT") == 1
    assert "with -f" in cli("export", "--to", "c", check=False).refusal()


def test_sub_selects_are_few_indented_and_commented():
    lines = REDSHIFT.export("sql", dialect="postgres", outputs="z_phot").splitlines()
    places = [place for place, line in enumerate(lines) if line.lstrip().startswith("SELECT")]
    # The columns; the magnitudes and colours; the result.
    assert len(places) <= 4
    for depth, place in enumerate(places):
        assert lines[place].startswith("  " * depth + "SELECT")
        assert lines[place - 1].startswith("  " * depth + f"-- Stage {len(places) - depth} of")


@pytest.mark.parametrize("to", ["python", "c", "sql", "topcat"])
def test_exports_state_their_units_and_what_naming_the_columns_leaves_out(cli, to):
    result = cli("export", "-f", "legacy-bgs-z", "--to", to, "--flux", "F_{band}", "--zeropoint", 23.9)
    for text in (result.out, result.err):
        assert "flux: uJy (zero point 23.9)" in text and "extinction" in text


def test_without_case_several_formulas_give_their_number_and_say_what_null_does():
    query = CASES["chain"]().export("sql")
    assert "AS z_phot_formula" in query and "cannot stand in for a NULL" in query.replace("\n--    ", "")


@pytest.mark.parametrize("to", TARGETS)
def test_every_target_shows_the_caution_and_the_identity(to):
    formula = replace(REDSHIFT, about={"caution": "Trained on a simulation"})
    text = formula.export(to)
    assert "Trained on a simulation" in text and formula.identity in text


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_command_writes_the_query_and_reports_beside_it(cli, tmp_path, dialect):
    REDSHIFT.save(tmp_path / "z.json")
    words = [
        "export",
        "-f",
        tmp_path / "z.json",
        "--to",
        "sql",
        "--dialect",
        dialect,
        "--table",
        "t1",
        "--keep",
        "id",
    ]
    result = cli(*words)
    assert result.out == export(tmp_path / "z.json", "sql", dialect=dialect, table="t1", keep="id")
    assert f"{len(result.out):,} characters" in result.err and "g=g, r=r" in result.err
    assert cli(*words, "-o", tmp_path / "q.sql").out == "" and (tmp_path / "q.sql").read_text() == result.out
    assert "--overwrite" in cli(*words, "-o", tmp_path / "q.sql", check=False).refusal()


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("sql --mag M[{index}]", "--survey, --mag or --flux"),
        ("sql --dialect mysql --mag g,r,z --redshift Z", "ignores case"),
        ("sql --outputs z_phot_flag", "cannot give flags"),
        ("sql --outputs mass", "log_mstar_err"),
        ("sql --keep id,Z_PHOT", "--prefix"),
        ("sql --limit 0", "from 1"),
        ("sql --table .", "name of a table"),
        ("sql --where z_phot=='a'", "cannot be compared"),
        ("sql --plain --outputs z_phot_flag", "gives no flags"),
        ("sql --plain -f sdss-boss-z --bands u,g,r,i,z", "one at a time"),
        ("sql --quantiles 0.5", "no closed form"),
        ("python --where z_phot>1", "only --to sql"),
        ("python --plain", "does not apply"),
        ("c --function 3d", "letters"),
        ("c --dialect mysql", "does not apply"),
        ("topcat --keep a*", "leave out --keep"),
    ],
)
def test_mistakes_get_one_line(cli, tmp_path, words, remedy):
    REDSHIFT.save(tmp_path / "z.json")
    MASS.save(tmp_path / "m.json")
    formulas = ["-f", tmp_path / "z.json", "-f", tmp_path / "m.json", "--bands", "g,r,i"]
    assert remedy in cli("export", *formulas, "--to", *words.split(), check=False).refusal()
