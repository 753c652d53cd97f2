"""Exported queries on PostgreSQL, against the cost of evaluating each of their steps once.

    python benchmarks/postgres.py [--rows 200000] [--only FORMULA]

The reference is one flat SELECT of every step's expression, on a table that already holds the value of
every step, so that nothing is repeated or carried. That table is small and its rows are reused, so the
reference pays nothing for reading. A private server is started for the run.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from annotator import Photometry, load
from annotator.engine.numpy_kernel import numpy_kernel
from annotator.export.sql.dialects import DIALECTS
from annotator.export.sql.expressions import Printer, as_number
from annotator.export.sql.names import Names, alias
from annotator.export.targets import ExportOptions, export_program
from annotator.formula.expression import apply
from annotator.link.program import Output

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import engines

CHAINS = [["gaz-2slaq"], ["lsst-dc2-z-short"], ["lsst-dc2-z"], ["sdss-main-z", "sdss-main-mass"]]
SAMPLE = 2000


def galaxies(formula):
    """Rows around the middle of a formula's training set."""
    rng = np.random.default_rng(0)
    brighter = rng.normal(-0.3, 0.3, SAMPLE)
    table = {"id": np.arange(SAMPLE)}
    for band in formula.bands:
        table[band.name] = (band.median + brighter + rng.normal(0, 0.05, SAMPLE)).astype("f4")
        table[f"{band.name}_err"] = rng.uniform(0.01, 0.1, SAMPLE).astype("f4")
    return table


def each_step_once(program, table):
    """The columns of the reference's table, and its select list."""
    names = [item.name for item in (*program.inputs, *program.steps)]
    probes = [Output(alias(n), apply("select", n, 1.0, 0.0) if n in program.conditions else n) for n in names]
    values = {probe.name: np.empty(len(table["id"])) for probe in probes}
    numpy_kernel(program.giving(tuple(probes)))(
        [table[item.column] for item in program.inputs], [*values.values()]
    )
    tests = set(map(alias, program.conditions))
    printer = Printer(program, Names(DIALECTS["postgres"], program, (), False))
    exprs = [as_number(s.expr) if s.name in program.conditions else s.expr for s in program.steps]
    columns = {name: column.astype(int) if name in tests else column for name, column in values.items()}
    return columns, ", ".join(map(printer.on_layer, exprs))


def seconds(database, query, jit):
    """With planning and compiling, and without sending the rows."""
    database.execute(f"SET jit = {jit}")
    ((plan,),) = database.query(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON)\n{query}")["QUERY PLAN"]
    return (plan["Planning Time"] + plan["Execution Time"]) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--only", choices=[chain[0] for chain in CHAINS], help="one row of the table")
    arguments = parser.parse_args()
    copies = max(1, arguments.rows // SAMPLE)
    print("| Formulas | Each step once, s | Query, × that | With JIT, × that |\n|---|---|---|---|")
    with engines.postgres() as database:
        database.execute("SET max_parallel_workers_per_gather = 0")
        for chain in (chain for chain in CHAINS if arguments.only in (None, chain[0])):
            first = load(chain[0])
            table, photometry = galaxies(first), Photometry(bands=first.band_names, mag_err="{band}_err")
            program, query = export_program(
                chain, "sql", ExportOptions(dialect="postgres", keep="id", photometry=photometry)
            )
            columns, steps = each_step_once(program, table)
            database.load("steps", {"id": table["id"], **columns})
            database.load("sample", table)
            database.execute("DROP TABLE IF EXISTS catalogue")
            repeated = f"SELECT sample.* FROM sample, generate_series(1, {copies})"
            database.execute(f"CREATE UNLOGGED TABLE catalogue AS {repeated}")
            database.execute("VACUUM ANALYZE")
            # The lateral join keeps each row in hand while it is evaluated again and again.
            once = f"SELECT {steps} FROM steps, LATERAL generate_series(steps.id + 1, steps.id + {copies})"
            reference = seconds(database, once, "off")
            ratios = [seconds(database, query, jit) / reference for jit in ("off", "on")]
            cells = [" + ".join(chain), *(f"{x:.2f}" for x in (reference, *ratios))]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
