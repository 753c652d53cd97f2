import bz2
import os
import signal
from pathlib import Path

import numpy as np
import planted
import pytest
from astropy.io import fits
from astropy.table import Table

from annotator import InputError, annotate


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planted.REDSHIFT.save("z.json")
    os.mkdir("in")
    for seed in range(6):
        Table(planted.galaxies(100 + seed, seed)).write(f"in/t{seed}.fits")
    return [f"in/t{seed}.fits" for seed in range(6)]


def check_outputs(tiles):
    for tile in tiles:
        result = fits.getdata(tile.replace("in/", "out/"))
        np.testing.assert_allclose(result["z_phot"], planted.true_redshift(fits.getdata(tile)), rtol=1e-6)


def test_a_rerun_does_only_what_changed(cli, tiles):
    command = ("annotate", *tiles, "-f", "z.json", "-o", "out", "--jobs", 2)
    assert "615 of 615 galaxies" in cli(*command).out
    check_outputs(tiles)
    assert ": 0; skipped as finished: 6" in cli(*command).out
    before = os.stat(tiles[0])
    Table(planted.galaxies(100, 99)).write(tiles[0], overwrite=True)
    os.utime(tiles[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    os.remove("out/t1.fits")
    assert ": 2; skipped as finished: 4" in cli(*command).out
    check_outputs(tiles)


def test_other_formulas_or_options_replace_nothing_unasked(cli, tiles):
    cli("annotate", *tiles[:5], "-f", "z.json", "-o", "out")
    command = ("annotate", *tiles, "-f", "z.json", "-o", "out")
    assert "other options" in cli(*command, "--where", "i < 19", check=False).refusal()
    planted.MASS.save("z.json", overwrite=True)
    assert "--overwrite" in cli(*command, check=False).refusal()
    check_outputs(tiles[:5])
    assert not os.path.exists("out/t5.fits")
    assert ": 6; skipped" in cli(*command, "--overwrite").out
    assert "log_mstar" in fits.getdata("out/t3.fits").names
    assert ": 0; skipped as finished: 6" in cli(*command).out


def test_no_table_in_a_directory_is_passed_over_in_silence(tiles):
    for name in "README.txt", ".hidden", "_SUCCESS", "_t7.fits", "t8.feather":
        os.link(tiles[0], f"in/{name}")
    Path("in/t9.fits.bz2").write_bytes(bz2.compress(Path(tiles[0]).read_bytes()))
    summary = annotate("in", "z.json", "out", on_failure=lambda reason: None)
    assert summary.written == 6 and "in/_t7.fits, in/t8.feather" in summary.warnings[0]
    assert "t9.fits.bz2" in summary.failures[0]


def test_small_files_go_to_workers_in_groups(tiles):
    for number in range(6, 70):
        os.link(tiles[number % 6], f"in/t{number}.fits")
    assert annotate("in", "z.json", "out", jobs=2).written == 70
    check_outputs([f"in/t{number}.fits" for number in range(70)])


def test_only_its_own_untouched_outputs_are_replaced(cli, tiles):
    cli("annotate", *tiles[:2], "-f", "z.json", "-o", "out")
    fits.setval("out/t0.fits", "EDITED", value=True)
    os.rename("in", "other")
    for source in ("other/t0.fits", "other/t1.fits"):
        result = cli("annotate", source, "-f", "z.json", "-o", "out", check=False)
        assert result.status == 2 and "--overwrite" in result.err
    assert fits.getval("out/t0.fits", "EDITED")


def test_a_bad_file_stops_no_other(cli, tiles):
    os.truncate(tiles[2], 6000)
    result = cli("annotate", *tiles, "in/absent.fits", "-f", "z.json", "-o", "out", check=False)
    assert result.status == 2
    assert "t2.fits" in result.err and "absent.fits" in result.err and "failed: 2" in result.err
    check_outputs(tiles[:2] + tiles[3:])
    assert not os.path.exists("out/t2.fits")
    with pytest.raises(InputError, match="1 of 6 files failed"):
        annotate(tiles, "z.json", "out")


def test_shared_names_are_refused_before_any_work(cli, tiles):
    os.mkdir("in/deep")
    os.link(tiles[0], "in/deep/t0.fits")
    command = ("annotate", "-f", "z.json", *tiles, "in/deep/t0.fits", "-o")
    assert "would both be written" in cli(*command, "out", check=False).refusal()
    assert "need a directory" in cli(*command, "out.fits", check=False).refusal()
    assert not os.path.exists("out")
    cli("annotate", "in", "-f", "z.json", "-o", "out")
    check_outputs([*tiles, "in/deep/t0.fits"])


def test_outputs_inside_the_input_directory_are_not_inputs(tiles):
    assert annotate("in", "z.json", "in/out").written == 6
    again = annotate("in", "z.json", "in/out")
    assert (again.written, again.skipped) == (0, 6)


def test_annotating_in_place_needs_overwrite_and_happens_once(tiles):
    with pytest.raises(InputError, match="--overwrite"):
        annotate(tiles, "z.json", "in")
    assert annotate(tiles, "z.json", "in", overwrite=True).written == 6
    assert annotate(tiles, "z.json", "in", overwrite=True).skipped == 6


def test_a_hats_catalogue_keeps_its_layout(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import dataset, parquet

    source, output = tmp_path / "in", tmp_path / "out"
    footers = []
    for seed, name in enumerate(["Norder=0/Dir=0/Npix=4.parquet", "Norder=1/Dir=0/Npix=4.parquet"]):
        (source / "dataset" / name).parent.mkdir(parents=True)
        table = pyarrow.table(planted.galaxies(50, seed))
        parquet.write_table(table, source / "dataset" / name, metadata_collector=footers)
        footers[-1].set_file_path(name)
    parquet.write_metadata(table.schema, source / "dataset/_common_metadata")
    parquet.write_metadata(table.schema, source / "dataset/_metadata", metadata_collector=footers)
    (source / "properties").write_text("obs_collection=test\n")
    (source / "partition_info.csv").write_text("Norder,Npix\n0,4\n1,4\n")
    annotate(source, planted.REDSHIFT, output)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if ".annotator" not in path.parts}

    assert files(output) == files(source)
    assert "z_phot" in parquet.read_schema(output / "dataset/_common_metadata").names
    result = dataset.parquet_dataset(output / "dataset/_metadata").to_table()
    assert len(result) == 100
    np.testing.assert_allclose(result["z_phot"], planted.true_redshift(result), rtol=1e-6)


def die_once_while_writing(marker):
    """On a worker: the first to have written a whole file is killed before it can rename it."""
    from annotator.catalogue.batch.receipts import Receipt

    renew = Receipt.renew

    def dying(self, temporary):
        renew(self, temporary)
        try:
            os.mkdir(marker)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    Receipt.renew = dying


def test_a_cluster_finishes_after_a_worker_is_killed(cli, tiles, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        client.run(die_once_while_writing, tmp_path / "killed")
        result = cli(
            "annotate", *tiles, "-f", "z.json", "-o", "out", "--scheduler", cluster.scheduler_address
        )
    assert (tmp_path / "killed").exists()
    assert "615 of 615 galaxies" in result.out
    check_outputs(tiles)
    assert sorted(os.listdir("out")) == [".annotator", *map(os.path.basename, tiles)]
    assert annotate(tiles, "z.json", "out").skipped == 6


def test_predict_works_under_map_partitions():
    frames = pytest.importorskip("dask.dataframe")
    import pandas

    table = pandas.DataFrame(planted.galaxies(100), index=np.arange(100) * 7)
    lazy = frames.from_pandas(table, npartitions=3).map_partitions(
        lambda part: part.assign(**planted.REDSHIFT.predict(part))
    )
    np.testing.assert_allclose(lazy.compute()["z_phot"], planted.true_redshift(table), rtol=1e-6)
