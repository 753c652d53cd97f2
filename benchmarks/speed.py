"""Time galaxy-annotator beside its peers, and print the ratios as Markdown tables.

Needs the test extra, lightgbm, STILTS, GNU time and 15 GB of scratch space. DATA is the folder of public
catalogues, with redshift/dc2_{train,test}.fits.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table
from timing import ANNOTATOR, call, process, records, show, write_fits

import annotator
from annotator.analysis.mock.catalogue import mock_catalogue
from annotator.export.targets import export

PEERS = Path(__file__).resolve().with_name("peers.py")
BANDS = "ugriz"
MOCK = annotator.Photometry(bands=list(BANDS), mag_err="{band}_err")
DC2 = annotator.survey("dc2")
BOTH = ("z.json", "mass.json")
PHOTOMETRY = [*BANDS, *(f"{band}_err" for band in BANDS)]


def trained_formulas():
    """A 20-term polynomial and a linear mass, trained on one mock and applied to another."""
    training = mock_catalogue(20_000, seed=1)
    redshift = annotator.train_redshift(training, target="z_true", photometry=MOCK, terms=20)
    settings = {"target": "log_mstar_true", "redshift": "z_true", "form": "linear"}
    return redshift, annotator.train_mass(training, photometry=MOCK, **settings)


@cache
def galaxies(rows=500_000):
    columns = mock_catalogue(rows, seed=2)
    return {name: columns[name] for name in PHOTOMETRY}


def ours(source, formulas=BOTH, *options, output="out.fits", kernel="auto", repeat=3):
    flags = [word for formula in formulas for word in ("-f", formula)]
    command = (ANNOTATOR, "annotate", source, *flags, "-o", output, *options)
    return process(*command, output=output, repeat=repeat, ANNOTATOR_KERNEL=kernel)


def peer(name, source, formulas=BOTH, row_bytes=64, repeat=3):
    Path("formula.py").write_text(export(formulas, "python"))
    command = (sys.executable, PEERS, name, "formula.py", source, "out.fits")
    return process(*command, output="out.fits", repeat=repeat, ROW_BYTES=str(row_bytes))


def annotation(data):
    source = write_fits("in.fits", records(galaxies()), 10_000_000)
    Path("formula.stilts").write_text(export(BOTH, "topcat"))
    few = write_fits("few.fits", records(galaxies()), 200_000)
    stilts = ("stilts", "tpipe", f"in={few}", "cmd=@formula.stilts", "out=out.fits", "ofmt=fits-basic")
    ours(source, repeat=1)  # so that no run below has to load the libraries, or wait for fresh memory
    costs = {
        "annotate, compiling": process(
            *(ANNOTATOR, "annotate", source, "-f", BOTH[0], "-f", BOTH[1], "-o", "out.fits"),
            output="out.fits",
            repeat=1,
            XDG_CACHE_HOME=str(Path("empty-cache").resolve()),
        ),
        "annotate": ours(source, repeat=5),
        "annotate, numpy only": ours(source, kernel="numpy"),
        "plain copy": peer("plain_copy", source),
        "astropy Table": peer("astropy_table", source, repeat=1),
        "astropy Table, computed in blocks": peer("astropy_blocks", source, repeat=1),
        "fitsio in chunks": peer("fitsio_chunks", source, repeat=1),
        "STILTS, a fiftieth of the rows": process(*stilts, output="out.fits", repeat=1),
    }
    show("Redshift and mass, 10 million rows", costs, "annotate")


def dc2_records(data):
    dc2 = Table.read(data / "redshift/dc2_test.fits")
    return records({name: dc2[name] for name in dc2.colnames if name.startswith("mag_")})


def survey_scale(data):
    source, formulas = write_fits("in.fits", dc2_records(data), 100_000_000), ["lsst-dc2-z"]
    costs = {
        "plain copy": peer("plain_copy", source, formulas),
        "annotate": ours(source, formulas),
        "annotate, numpy only": ours(source, formulas, kernel="numpy", repeat=1),
        "annotate without `-f`, which adds a mass": ours(source, [], repeat=2),
    }
    show("`lsst-dc2-z`, 100 million rows", costs, "plain copy")


def learners(data):
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def features(table):
        mags = np.minimum([table[DC2.column("mag", band)] for band in DC2.bands], 30)
        errors = np.log10(np.clip([table[DC2.column("mag_err", band)] for band in DC2.bands], 1e-4, 10))
        return np.ascontiguousarray(np.vstack([mags[3], -np.diff(mags, axis=0), errors]).T, float)

    training, test = (Table.read(data / f"redshift/dc2_{part}.fits") for part in ("train", "test"))
    rows = np.random.default_rng(0).integers(len(test), size=500_000)
    many = {name: np.asarray(test[name], np.float32)[rows] for name in test.colnames}
    trained = []
    fitting = call(
        lambda: trained.append(annotator.train_redshift(training, target="redshift", photometry=DC2)),
        repeat=1,
    )
    base = call(trained[0].predict, many, repeat=8)
    print("\n| DC2 | Training, s | 500,000 predictions, s | × the formula |\n|---|---|---|---|")
    print(f"| default formula, with errors and flags | {fitting:.3g} | {base:.3g} | 1 |")
    network = MLPRegressor(
        hidden_layer_sizes=(64, 64), activation="tanh", early_stopping=True, n_iter_no_change=30, max_iter=500
    )
    for name, model in {
        "random forest, 150 trees": RandomForestRegressor(
            150, min_samples_leaf=3, max_features=0.5, n_jobs=-1
        ),
        "LightGBM, 500 trees": LGBMRegressor(n_estimators=500, learning_rate=0.05, num_leaves=63, verbose=-1),
        "network, 64 × 64 tanh": make_pipeline(StandardScaler(), network),
    }.items():
        fitting = call(model.fit, features(training), np.asarray(training["redshift"], float), repeat=1)
        seconds = call(model.predict, features(many), repeat=1)
        print(f"| {name} | {fitting:.3g} | {seconds:.3g} | {seconds / base:.3g} |", flush=True)


def other_tables(data):
    import pyarrow
    from pyarrow import csv, parquet

    columns = galaxies()
    vectors = {
        name: np.column_stack([columns[f"{b}{end}"] for b in BANDS])
        for name, end in (("M", ""), ("E", "_err"))
    }
    block = records(columns)
    write_fits("wide.fits", records({k: v[:50_000] for k, v in columns.items()}, 1000), 1_000_000)
    write_fits("vectors.fits", records(vectors), 10_000_000)
    subprocess.run(["gzip", "-1", write_fits("in.fits", block, 3_000_000)], check=True)
    arrow = pyarrow.table(
        {
            name: np.tile(block[name].astype(block[name].dtype.newbyteorder("=")), 6)
            for name in block.dtype.names
        }
    )
    csv.write_csv(arrow, "in.csv")
    parquet.write_table(arrow, "in.parquet", use_dictionary=False)

    def library(suffix, reader, writer):
        code = f"from pyarrow import {suffix} as m; m.{writer}(m.{reader}('in.{suffix}'), 'out.{suffix}')"
        return process(sys.executable, "-c", code, output=f"out.{suffix}")

    def row(title, cost, name, limit):
        ratio = cost.seconds / limit.seconds
        print(f"| {title} | {cost.seconds:.3g} | {cost.megabytes:.0f} | {name} | {ratio:.2g} |", flush=True)

    def beside_copy(title, source, formulas=BOTH, *options, row_bytes=64):
        row(
            title,
            ours(source, formulas, *options),
            "plain copy",
            peer("plain_copy", source, formulas, row_bytes),
        )

    print("\n| Table | Seconds | MB | Beside | × that |\n|---|---|---|---|---|")
    beside_copy("1 million rows of 1,000 bytes", "wide.fits", row_bytes=1000)
    by_index = ("--mag", "M[{index}]", "--mag-err", "E[{index}]")
    beside_copy("10 million rows, vector columns", "vectors.fits", BOTH, *by_index)
    unpacking = process("gzip", "-t", "in.fits.gz")
    row("3 million rows, gzip in and out", ours("in.fits.gz", output="out.fits.gz"), "`gzip -t`", unpacking)
    for suffix, calls in ("csv", ("read_csv", "write_csv")), ("parquet", ("read_table", "write_table")):
        cost = ours(f"in.{suffix}", output=f"out.{suffix}")
        row(f"3 million rows, .{suffix}", cost, "pyarrow's read and write", library(suffix, *calls))


def small_files(data):
    block = records(galaxies())
    Path("tiles").mkdir()
    for number in range(2000):
        write_fits(f"tiles/{number}.fits", block[number * 200 :][:1000], 1000)
    costs = {
        "`cp -r`": process("cp", "-r", "tiles", "out", output="out"),
        "annotate": ours("tiles", output="out"),
    }
    show("2,000 files of 1,000 rows", costs, "`cp -r`")


def commands(data):
    write_fits("small.fits", records(galaxies(1000)), 1000)
    for rows in 1000, 2_000_000:
        write_fits(f"dc2_{rows}.fits", dc2_records(data), rows)
    Table.read(data / "redshift/dc2_train.fits")[::30].write("spectra341.fits")
    for rows in 20_000, 2_000_000:
        mock_catalogue(rows, seed=3).save(f"mock{rows}.fits")
    photometry = "--bands u,g,r,i,z --mag-err {band}_err"
    formulas = "-f z.json -f mass.json"
    lines = [
        "--help",
        "show",
        f"annotate small.fits {formulas} -o out.fits",
        "annotate dc2_1000.fits -o out.fits",
        "annotate dc2_2000000.fits -o out.fits",
        "annotate dc2_2000000.fits --quantiles 0.16,0.84 -o out.fits",
        "nz dc2_2000000.fits -f lsst-dc2-z --bins 0,0.5,1,3 --overwrite -o out.ecsv",
        *(f"export -f lsst-dc2-z --to {target}" for target in ("sql", "python", "c", "latex")),
        f"train redshift mock20000.fits --target z_true {photometry} --terms 20 -o out.json",
        f"train redshift mock20000.fits --target z_true {photometry} -o out.json",
        f"train redshift mock20000.fits --target z_true {photometry} --short -o out.json",
        "train redshift spectra341.fits --target redshift --survey dc2 --start-from hsc-z -o out.json",
        f"train mass mock20000.fits --target log_mstar_true --redshift z_true {photometry} -o out.json",
        "evaluate mock2000000.fits -f z.json --target z_true",
        "evaluate mock2000000.fits -f z.json --target z_true --report out",
        "mock --rows 2000000 -o out.fits",
        "mock --survey hsc -o out.fits",
        "demo out",
    ]
    print("\n| Command | Seconds | MB |\n|---|---|---|")
    for line in lines:
        words = line.split()
        output = words[-1] if words[-1].startswith("out") else None
        cost = process(
            ANNOTATOR, *words, output=output, repeat=1 if "train" in words or output == "out" else 3
        )
        print(
            f"| `{line.replace(photometry, '…')}` | {cost.seconds:.2g} | {cost.megabytes:.0f} |", flush=True
        )


PARTS = {f.__name__: f for f in (annotation, survey_scale, learners, other_tables, small_files, commands)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    formulas = trained_formulas()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for formula, path in zip(formulas, BOTH, strict=True):
                formula.save(path)
            PARTS[name](arguments.data)
