"""Exported queries, run on real engines and compared with annotate."""

import contextlib
import subprocess
from dataclasses import replace
from pathlib import Path

import engines
import numpy as np
import pytest
from astropy.io import fits
from export_cases import CASES, HOSTILE, RANDOM_FORMULAS, Case, built_in, planted_mixture, spoiled
from hypothesis import given
from planted import MASS, REDSHIFT, galaxies

from annotator import InputError, Photometry, survey, train_redshift
from annotator.formula.expression import parse
from annotator.formula.file import built_in_names
from annotator.formula.model import MAX_CHAIN
from annotator.formula.steps import Step
from annotator.link.binding import bind
from annotator.link.request import Request

ENGINES = {
    "postgres": engines.postgres,
    "mysql": engines.mariadb,
    "sqlite": engines.sqlite,
    "duckdb": engines.duckdb,
}
SCALAR = [name for name in CASES if name != "vectors"]
ADQL_JAR = Path("/usr/share/java/adql.jar")


@pytest.fixture(scope="module")
def engine():
    """The engine of a dialect, started when first asked for."""
    running = {}
    with contextlib.ExitStack() as stack:

        def start(dialect):
            try:
                running[dialect] = running.get(dialect) or stack.enter_context(ENGINES[dialect]())
            except engines.Missing as error:
                pytest.skip(str(error))
            return running[dialect]

        yield start


@pytest.fixture
def adql_java(program, tmp_path):
    """CDS's ADQL library, translating to PostgreSQL."""
    if not ADQL_JAR.exists():
        pytest.skip("adql-java is not installed")

    def translate(query):
        (tmp_path / "query").write_text(query)
        command = [program("java"), "-cp", ADQL_JAR, "adql.parser.ADQLParser", "-s", tmp_path / "query"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout.lstrip().startswith("SELECT"), done
        return done.stdout

    return translate


def queryparser(query):
    from queryparser.adql import ADQLQueryTranslator

    return ADQLQueryTranslator(query).to_postgresql()


def run(database, case, query, exact=False):
    case = case if database.holds_nan else case.without_infinity
    database.load("galaxies", case.table)
    found = database.query(query)
    has_flags = any(name.endswith("_flag") for name in found)
    (case if has_flags or exact else case.without_errors).check(found, np.array(found["id"], int))
    return found


def query_for(case, dialect, **options):
    return case.export("sql", dialect=dialect, table="galaxies", **{"keep": ["id"]} | options)


def anywhere(engine, adql_java, case, dialect, **options):
    """Run a query in any dialect that has an engine here, or a back end."""
    query = query_for(case, dialect, **options)
    if dialect in ENGINES:
        return run(engine(dialect), case, query, exact=True)
    return run(engine("postgres"), case, adql_java(query))


def selected(case):
    """The ids of the rows that --where selects, from numpy alone."""
    t = case.table
    with np.errstate(all="ignore"):
        if case.options.get("where", "").startswith("type"):
            g, r, i = (np.where(np.isfinite(t[band]), t[band].astype(float), np.nan) for band in "gri")
            return t["id"][(t["type"] != 6) & ((r < 21.2) | (((g - r) / (r - i) > 2) & (r != i)))]
    return t["id"][t.get("primary", slice(None))]


def promised(case, outputs=None):
    """The ids that a dialect without CASE must return: those with values and no null input."""
    case = case.without_errors
    program = bind(case.formulas, Request(**case.options))
    wanted = [
        output
        for output in program.outputs
        if not output.is_integer and output.name in (outputs or [output.name])
    ]
    read = [
        case.table[item.column] for item in program.giving(tuple(wanted)).inputs if item.kind != "condition"
    ]
    return case.table["id"][np.isfinite([*read, *(case.expected[output.name] for output in wanted)]).all(0)]


@pytest.mark.parametrize(
    ("dialect", "name"),
    [*((d, name) for d in ENGINES for name in SCALAR), ("postgres", "vectors"), ("duckdb", "vectors")],
)
def test_engines_agree_with_annotate_on_every_selected_row(engine, dialect, name):
    case = CASES[name]()
    found = run(engine(dialect), case, query_for(case, dialect))
    assert list(found) == ["id", *case.expected]
    assert sorted(found["id"]) == selected(case).tolist()


@pytest.mark.parametrize("name", SCALAR)
def test_adql_runs_on_postgres_through_the_cds_library(engine, adql_java, name):
    case = CASES[name]()
    if "primary" in case.table:
        # TAP has no padding of text, and serves logical columns as integers.
        table = case.table | {
            "primary": case.table["primary"].astype(int),
            "type": np.strings.rstrip(case.table["type"]),
        }
        case = type(case)(case.formulas, table, case.options)
    found = run(engine("postgres"), case, adql_java(query_for(case, "adql")))
    assert sorted(found["id"]) == promised(case).tolist() and len(found["id"]) > 80


def test_adql_runs_on_postgres_through_queryparser(engine):
    case = Case([REDSHIFT, MASS], spoiled(galaxies(200)), {"redshift": "z_spec", "where": "r < 21"})
    found = run(engine("postgres"), case, queryparser(query_for(case, "adql")))
    assert sorted(found["id"]) == promised(case).tolist()


@pytest.mark.parametrize("dialect", ["mysql", "postgres"])
@pytest.mark.parametrize(
    ("name", "outputs"),
    [("planted", ["z_phot", "z_phot_err", "log_mstar"]), ("asinh", None), ("polynomial", None)],
)
def test_qserv_runs_on_its_back_ends(engine, dialect, name, outputs):
    case = CASES[name]()
    query = query_for(case, "qserv", outputs=outputs)
    found = run(engine(dialect), case, query)
    assert sorted(found["id"]) == promised(case, outputs).tolist() and len(found["id"]) > 80


def test_a_mass_from_z_phot_alone_runs_as_adql(engine, adql_java):
    case = Case([REDSHIFT, MASS], spoiled(galaxies(200)))
    found = run(engine("postgres"), case, adql_java(query_for(case, "adql")))
    assert sorted(found["id"]) == promised(case).tolist()


@pytest.mark.parametrize("dialect", [*ENGINES, "adql"])
def test_extreme_doubles_abort_no_query(engine, adql_java, dialect):
    case = CASES["asinh"]()
    table = {name: values.astype(float) if name != "id" else values for name, values in case.table.items()}
    for place, name in enumerate(list(table)[1:]):
        table[name][6 * place :][:6] = [1e300, -1e300, 1e-300, -1e-300, 1e-200, 5e-324]
    case = Case(case.formulas, table, case.options)
    query = query_for(case, dialect)
    found = (
        run(engine("postgres"), case, adql_java(query))
        if dialect == "adql"
        else run(engine(dialect), case, query)
    )
    assert len(found["id"]) > 200


@pytest.mark.parametrize("dialect", ENGINES)
def test_names_and_text_stay_names_and_text(engine, dialect):
    odd = "a'b\"c`d]e\\\n; DROP TABLE t -- */ %s é"
    names = {"g": odd, "r": "select", "i": "2 mass", "z_spec": "mag_r_in"}
    table = {names[name]: values for name, values in spoiled(galaxies(20)).items() if name in names}
    ids = np.arange(len(table[odd]))
    table |= {"id": ids, "order": np.array([HOSTILE, "x"])[ids % 2], "z_fit": ids * 2}
    photometry = Photometry(bands="g,r,i", mag=[names[band] for band in "gri"])
    formulas = [replace(REDSHIFT, name=HOSTILE, about={"caution": HOSTILE}), MASS]
    case = Case(
        formulas, table, {"photometry": photometry, "redshift": "mag_r_in", "where": f"order == {HOSTILE!r}"}
    )
    engine(dialect).load(odd, table)
    found = engine(dialect).query(
        case.export("sql", dialect=dialect, table=odd, keep=["id", "z_fit", "order"])
    )
    assert found["id"] == ids[::2].tolist() and found["z_fit"] == (2 * ids[::2]).tolist()
    assert set(found["order"]) == {HOSTILE}
    (case if engine(dialect).holds_nan else case.without_infinity).check(found, ids[::2])


def test_postgres_tells_the_redshift_Z_from_the_band_z_in_a_named_schema(engine):
    names = {"i": "z", "z_spec": "Z"}
    table = {names.get(name, name): values for name, values in spoiled(galaxies(20)).items()}
    case = Case([MASS], table, {"photometry": Photometry(bands="r,i", mag="R,z"), "redshift": "Z"})
    database = engine("postgres")
    database.load("galaxies", table)
    case.check(database.query(case.export("sql", dialect="postgres", table="public.Galaxies")))


def test_exact_case_finds_columns_that_postgres_stores_in_capitals(engine):
    table = {
        name if name == "id" else f"Mag_{name}": values for name, values in spoiled(galaxies(20)).items()
    }
    case = Case([REDSHIFT], table, {"photometry": Photometry(mag="Mag_{band}")})
    assert len(run(engine("postgres"), case, query_for(case, "postgres", exact_case=True))["id"]) == len(
        table["id"]
    )


@pytest.mark.parametrize("dialect", ENGINES)
def test_first_rows_fewer_outputs_and_a_join_added_by_hand(engine, dialect):
    case, database = CASES["planted"](), engine(dialect)
    database.load("spectra", {"objid": np.arange(5), "quality": np.arange(5) + 10})
    query = query_for(case, dialect, limit=3, outputs=["log_mstar"])
    query = f"SELECT a.*, s.quality FROM (\n{query}) AS a JOIN spectra s ON s.objid = a.id"
    found = run(database, case, query, exact=True)
    assert list(found) == ["id", "log_mstar", "quality"] and sorted(found["quality"]) == [10, 11, 12]


@pytest.mark.parametrize("dialect", [*ENGINES, "adql", "qserv"])
def test_a_null_error_costs_no_row(engine, adql_java, dialect):
    table = {"id": np.arange(30), **galaxies(30)}
    table["g_err"][::3] = np.nan
    case = Case([REDSHIFT], table)
    assert sorted(anywhere(engine, adql_java, case, dialect)["id"]) == list(range(30))


@pytest.mark.parametrize("dialect", [*ENGINES, "adql", "qserv"])
def test_a_condition_on_new_columns_selects_before_the_limit(engine, adql_java, dialect):
    case = Case([REDSHIFT], spoiled(galaxies(60)))
    z, flag = (case.without_errors.expected[name] for name in ("z_phot", "z_phot_flag"))
    wanted = (z > 0.42) & (np.log10(z) < -0.3) & (flag == 0) & (case.table["id"] != 3)
    case = case.without_errors
    where = "Z_PHOT > 0.42 and id != 3 and log10(z_phot) < -0.3 and z_phot_flag == 0"
    found = anywhere(engine, adql_java, case, dialect, where=where, outputs=["z_phot_err"])
    assert sorted(found["id"]) == np.flatnonzero(wanted & np.isfinite(case.table["g"])).tolist()
    found = anywhere(engine, adql_java, case, dialect, where="z_phot > 0.47 or not z_phot > 0.33", limit=5)
    assert len(found["id"]) == 5 and all(abs(float(z) - 0.4) > 0.07 for z in found["z_phot"])


@pytest.mark.parametrize("dialect", [*ENGINES, "adql", "qserv"])
def test_keeping_every_column_gives_each_row_once_and_no_working_column(engine, adql_java, dialect):
    case = Case([REDSHIFT], spoiled(galaxies(20)), {"where": "id != 3"})
    found = anywhere(engine, adql_java, case, dialect, keep=["*"])
    new = [name for name in case.expected if dialect in ENGINES or not name.endswith("flag")]
    assert list(found) == [*case.table, *new]
    rows = np.delete(case.table["id"], 3) if dialect in ENGINES else promised(case)
    assert sorted(found["id"]) == rows.tolist()


@pytest.mark.parametrize("dialect", [*ENGINES, "adql", "qserv"])
@pytest.mark.parametrize("name", ["planted", "asinh"])
def test_the_plain_query_is_one_select_of_the_galaxies_with_flag_0(engine, adql_java, dialect, name):
    case = CASES[name]()
    case = replace(case, options=case.options | {"propagated_error": False}).without_errors
    query = query_for(case, dialect, plain=True)
    assert query.count("SELECT") == 1 and "FROM (" not in query
    found = anywhere(engine, adql_java, case, dialect, plain=True)
    assert sorted(found["id"]) == np.flatnonzero(case.unflagged).tolist() and len(found["id"]) > 80
    assert set(found) <= {"id", "z_phot", "log_mstar"}


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize(("name", "is_flat"), [("polynomial", True), ("mixture", False)])
def test_a_plain_formula_has_sub_selects_only_if_it_must(engine, dialect, name, is_flat):
    case = CASES[name]().without_errors
    query = query_for(case, dialect, plain=True)
    assert ("Stage 1" not in query) == is_flat
    assert sorted(run(engine(dialect), case, query)["id"]) == np.flatnonzero(case.unflagged).tolist()


@pytest.mark.parametrize("dialect", [*ENGINES, "adql"])
def test_a_full_sized_mixture_passes_no_engines_limit(engine, adql_java, dialect):
    options = {"probability": ["0.35:"]}
    case = Case([planted_mixture((32, 32, 32)), MASS], spoiled(galaxies(20)), options)
    found = anywhere(engine, adql_java, case, dialect, where="z_phot_p1 >= 0")
    assert len(found["id"]) > 80 and "log_mstar" in found
    # Decimals that grow from layer to layer reach a thousand digits, and take a tenth of a second a row.
    assert all(len(str(z)) < 100 for z in found["z_phot"])


@pytest.mark.parametrize("dialect", ENGINES)
def test_the_longest_chain_runs_or_is_refused(engine, dialect):
    steps = [Step(f"x{n + 1}", parse(f"sqrt(1 + x{n} * x{n}) - x{n}")) for n in range(MAX_CHAIN - 2)]
    steps = [Step("x0", parse("mag_i - 19")), *steps, Step("value", steps[-1].name), Step("error", 0.1)]
    case = Case([replace(REDSHIFT, steps=tuple(steps))], spoiled(galaxies(20)))
    if dialect == "mysql":
        with pytest.raises(InputError, match="SELECTs, and the limit is 62"):
            query_for(case, dialect)
    else:
        assert len(run(engine(dialect), case, query_for(case, dialect))["id"]) == len(case.table["id"])


def test_an_index_can_serve_the_condition(engine):
    case, database = CASES["planted"](), engine("postgres")
    database.load("galaxies", case.table)
    database.execute("CREATE INDEX ON galaxies (type, r); SET enable_seqscan = off")
    plan = database.query("EXPLAIN " + query_for(case, "postgres", where="type == 3 and 18 < r < 20.5"))
    database.execute("RESET enable_seqscan")
    (served,) = [line for line in plan["QUERY PLAN"] if "Index Cond" in line]
    assert "type = 3" in served and served.count("(r ") == 2


def test_real_galaxies_agree_on_every_engine(engine, data):
    table = fits.getdata(data / "redshift" / "dc2_test.fits")[::20]
    formula = train_redshift(
        data / "redshift" / "dc2_train.fits",
        target="redshift",
        photometry=survey("dc2"),
        form="polynomial",
        terms=20,
    )
    columns = {name: table[name].astype(np.float32) for name in table.names if name.startswith("mag_")}
    case = Case([formula], {"id": np.arange(len(table)), **columns})
    for dialect in ENGINES:
        assert len(run(engine(dialect), case, query_for(case, dialect))["id"]) == len(table)
    found = run(engine("mysql"), case, query_for(case, "qserv"))
    assert sorted(found["id"]) == promised(case).tolist()


@given(RANDOM_FORMULAS)
def test_any_formula_agrees_with_and_without_case(engine, formula):
    table = {name: values[:40] for name, values in CASES["planted"]().table.items()}
    case = Case([formula], table)
    for dialect, plain in (("sqlite", False), ("sqlite", True), ("adql", False), ("qserv", False)):
        query = query_for(case, dialect, plain=plain).replace("SELECT TOP 2147483647", "SELECT")
        assert len(run(engine("sqlite" if dialect == "sqlite" else "duckdb"), case, query)["id"]) == 40


@pytest.mark.parametrize("name", built_in_names())
def test_built_ins_run_with_their_own_surveys_columns(engine, name):
    case = built_in(name)
    # Of the engines, PostgreSQL is the readiest to abort on an overflow or an underflow.
    assert len(run(engine("postgres"), case, query_for(case, "postgres"))["id"]) == len(case.table["id"])


@pytest.mark.parametrize("name", ["sdss-main-z", "legacy-bgs-mass", "paus-mass"])
def test_built_ins_run_as_adql(engine, adql_java, name):
    assert anywhere(engine, adql_java, built_in(name), "adql")["id"]


@pytest.mark.parametrize("name", [name for name in built_in_names() if name.endswith("-paper")])
def test_short_built_ins_fit_in_qserv_as_bare_formulas(engine, name):
    case = built_in(name).without_infinity.without_errors
    found = run(engine("mysql"), case, query_for(case, "qserv", plain=True))
    assert found["id"] and sorted(found["id"]) == np.flatnonzero(case.unflagged).tolist()
