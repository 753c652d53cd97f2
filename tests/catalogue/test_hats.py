"""HATS collections, written and then opened again by lsdb."""

import shutil

import numpy as np
import planted
import pytest

from annotator import InputError, annotate

pytestmark = pytest.mark.filterwarnings("ignore")
NEW = ["z_phot", "z_phot_err", "z_phot_flag"]


@pytest.fixture(scope="module")
def lsdb():
    return pytest.importorskip("lsdb")


@pytest.fixture(scope="module")
def original(lsdb, tmp_path_factory):
    import pandas

    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("hats") / "galaxies"
    places = {"id": np.arange(400), "RA": rng.uniform(40, 50, 400), "DEC": rng.uniform(-5, 5, 400)}
    table = pandas.DataFrame(planted.galaxies(400) | places)
    settings = {"ra_column": "RA", "dec_column": "DEC", "partition_rows": 150, "margin_threshold": 3600}
    lsdb.from_dataframe(table, catalog_name="main", **settings).write_catalog(
        folder, default_columns=["id", "RA", "DEC", "z_spec"]
    )
    return folder


@pytest.fixture
def source(original, tmp_path):
    return shutil.copytree(original, tmp_path / "surveys/galaxies")


def check(rows):
    truth = planted.true_redshift(planted.galaxies(400))[rows["id"].to_numpy(int)]
    assert len(rows) > 100
    np.testing.assert_allclose(rows["z_phot"].to_numpy(float), truth, rtol=1e-6)


def test_a_collection_opens_with_its_margin_and_the_new_columns(lsdb, source, tmp_path):
    summary = annotate(source.parent, planted.REDSHIFT, tmp_path / "out", jobs=1)
    assert (summary.tally.rows, summary.warnings) == (400, [])
    catalogue = lsdb.open_catalog(tmp_path / "out/galaxies")
    assert list(catalogue.columns) == ["id", "RA", "DEC", "z_spec", *NEW]
    check(catalogue.compute())
    check(catalogue.margin.compute())
    assert catalogue.aggregate_column_statistics().loc["z_phot", "row_count"] == 400
    assert annotate(source.parent, planted.REDSHIFT, tmp_path / "out", jobs=1).written == 0


def test_keep_leaves_what_a_search_on_the_sky_needs(lsdb, source, tmp_path):
    annotate(source, planted.REDSHIFT, tmp_path / "out", jobs=1)
    annotate(source, planted.REDSHIFT, tmp_path / "out", keep=["id"], overwrite=True, jobs=1)
    kept, whole = (lsdb.open_catalog(path) for path in (tmp_path / "out", source))
    assert list(kept.columns) == ["id", "RA", "DEC", *NEW] and "g" not in kept.all_columns
    found, expected = (catalogue.cone_search(45, 0, 4 * 3600).compute() for catalogue in (kept, whole))
    assert list(found.index) == list(expected.index) and found.index.name == "_healpix_29"
    check(found)
    check(kept.margin.compute())


def test_a_collection_is_annotated_in_place(lsdb, source):
    annotate(source, planted.REDSHIFT, source, overwrite=True, jobs=1)
    catalogue = lsdb.open_catalog(source)
    check(catalogue.compute())
    assert "z_phot" in catalogue.aggregate_column_statistics().index
    assert annotate(source, planted.REDSHIFT, source, overwrite=True, jobs=1).written == 0


def test_an_index_is_copied_and_its_column_kept(source, tmp_path):
    from pyarrow import parquet

    index = source / "by_z/dataset/index/part.0.parquet"
    index.parent.mkdir(parents=True)
    index.write_bytes(b"an index has no photometry")
    (source / "by_z/properties").write_text("dataproduct_type=index\n")
    with (source / "collection.properties").open("a") as properties:
        properties.write("all_indexes=z_spec by_z\n")
    annotate(source, planted.REDSHIFT, tmp_path / "out", keep=["id"], jobs=1)
    assert (tmp_path / "out" / index.relative_to(source)).read_bytes() == index.read_bytes()
    assert "z_spec" in parquet.read_schema(tmp_path / "out/main/dataset/_common_metadata").names


def test_a_margin_without_rows_gets_the_new_columns(lsdb, source, tmp_path):
    (margin,) = source.glob("main_*")
    for folder in margin.glob("dataset/Norder=*"):
        shutil.rmtree(folder)
    (margin / "partition_info.csv").write_text("Norder,Npix\n")
    annotate(source, planted.REDSHIFT, tmp_path / "out", jobs=1)
    assert "z_phot" in lsdb.open_catalog(tmp_path / "out").margin.columns


def test_a_margin_elsewhere_is_refused(source, tmp_path):
    (margin,) = source.glob("main_*")
    properties = source / "collection.properties"
    properties.write_text(
        properties.read_text().replace(margin.name, str(margin.rename(tmp_path / "margin")))
    )
    with pytest.raises(InputError, match="not a directory inside the collection"):
        annotate(source, planted.REDSHIFT, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_predict_works_on_a_catalogue_of_lsdb(lsdb, source):
    catalogue = lsdb.open_catalog(source, columns="all")
    check(catalogue.map_partitions(lambda part: part.assign(**planted.REDSHIFT.predict(part))).compute())


def test_rows_without_a_value_are_dropped_as_nulls(lsdb, source, tmp_path):
    summary = annotate(source, planted.REDSHIFT, tmp_path / "out", where="id < 300", jobs=1)
    rows = lsdb.open_catalog(tmp_path / "out").compute().dropna(subset=["z_phot"])
    assert len(rows) == summary.tally.with_values("z_phot_flag") == 300
