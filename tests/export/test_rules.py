"""What each dialect's own documentation demands, for those with no engine here; and the command itself."""

import re
from dataclasses import replace

import pytest
import sqlglot
from export_cases import CASES, HOSTILE
from planted import MASS, REDSHIFT
from sqlglot import exp

from annotator import InputError, Photometry
from annotator.export.sql.dialects import DIALECTS
from annotator.export.targets import TARGETS, export

PORTABLE = {"ABS", "SQRT", "LOG10", "EXP", "FLOOR", "POWER"}
WITH_CASE = {"ABS", "SQRT", "EXP", "CAST"}
FUNCTIONS = {
    "adql": PORTABLE,
    "qserv": PORTABLE,
    "tsql": WITH_CASE | {"LOG10"},
    "spark": WITH_CASE | {"LOG10", "LEAST", "GREATEST", "RTRIM"},
    "bigquery": WITH_CASE | {"LOG10", "LEAST", "GREATEST", "RTRIM"},
    "oracle": WITH_CASE | {"LOG", "LEAST", "GREATEST", "RTRIM"},
}


def code(case, dialect, **options):
    query = case.export("sql", dialect=dialect, table="dr1.Object", keep=["id"], **options)
    return "\n".join(line for line in query.splitlines() if not line.startswith("--"))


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


def test_qserv_refuses_a_blend_and_names_the_smaller_option():
    with pytest.raises(InputError, match=r"limit is 200,000: use a polynomial, ask for fewer --outputs"):
        CASES["blend"]().export("sql", dialect="qserv")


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
    assert f"{len(result.out):,} characters" in result.err and "g=g_err" in result.err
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
