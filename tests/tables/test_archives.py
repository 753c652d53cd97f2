"""Files as archives, journals and other codes write them."""

import json
import re
import subprocess

import h5py
import numpy as np
import pandas as pd
import planted
import pyarrow.parquet as pq
import pytest
from astropy.io import ascii, fits, votable
from astropy.table import Table
from planted import MASS, REDSHIFT

from annotator import InputError, Photometry, annotate
from annotator.tables.formats import is_table_name, open_tables
from annotator.tables.memory import MemoryTable
from annotator.tables.provenance import Provenance

COLUMNS = {"id": [1, 2, 3], "g": [21.5, 22.25, 21.0], "r": [20.1, 20.9, 20.0], "i": [19.6, 20.25, 19.5]}
TRUTH = planted.true_redshift(COLUMNS)
ROWS = list(zip(*COLUMNS.values(), strict=True))
NEW = ["z_phot", "z_phot_err", "z_phot_flag"]


def rows(pattern):
    return "".join(pattern.format(*row) + "\n" for row in ROWS)


VIZIER = (
    "#\n#RESOURCE=yCat\n#Column\tg\t(F6.3)\tg magnitude\n\nid\tg\tr\ti\tDE\tName\n \tmag\tmag\tmag\tdeg\t\n"
    "---\t------\t------\t------\t-----\t----\n" + rows("{:3}\t{:6.3f}\t{:6.3f}\t{:6.3f}\t-05.5\tA b ") + "\n"
)
IPAC = """\\fixlen = T
\\ a comment
|  id|     g|     r|     i|
|long|double|double|double|
|    |   mag|   mag|   mag|
|null|  null|  null|  null|
""" + rows("{:5} {:6} {:6} {:6} ")
MRT = f"""Title: Three galaxies
Authors: The survey
Table: Photometry
{"=" * 80}
Byte-by-byte Description of file: table1.txt
{"-" * 80}
   Bytes Format Units  Label Explanations
{"-" * 80}
   1-  2 I2     ---    id    Number
   4-  9 F6.3   mag    g     Magnitude in g (1)
  11- 16 F6.3   mag    r     Magnitude in r
  18- 23 F6.3   mag    i     Magnitude in i
  25- 28 F4.2   ---    zs    ? Redshift
{"-" * 80}
Note (1): AB.
{"-" * 80}
""" + rows("{:2} {:6.3f} {:6.3f} {:6.3f}")
SEXTRACTOR = "#   1 NUMBER  Running number\n#   2 MAG_APER  Aperture magnitudes [mag]\n#   5 FLAGS  Flags\n"
#: Each with the way in which astropy opens it.
DOWNLOADS = {
    "vizier.tsv": (VIZIER, {"format": "tab", "data_start": 3}),
    "vizier.csv": (VIZIER.replace("\t", ";"), {"format": "basic", "delimiter": ";", "data_start": 3}),
    "irsa.tbl": (IPAC, {"format": "ipac"}),
    "irsa.txt": (IPAC.split("\n", 2)[2], {"format": "ipac"}),
    "journal.txt": (MRT, {"format": "mrt"}),
    "windows.mrt": (MRT.replace("\n", "\r\n"), {"format": "mrt"}),
    "eazy.cat": ("# id g r i\n# id F1 F2 F3\n" + rows("{} {} {} {}"), {"format": "commented_header"}),
    "units.dat": ("# id g r i\n# - mag mag mag\n" + rows("{} {} {} {}"), {"format": "commented_header"}),
    "tabs.dat": (
        "#  id g r i\n" + rows("  {} \t{}  {}  {}"),
        {"format": "commented_header", "delimiter": r"\s"},
    ),
    "tabs.txt": ("id \tg r i\n" + rows("  {} \t{}  {}  {}"), {"format": "basic", "delimiter": r"\s"}),
    "fortran.dat": ("id g r i\n" + rows("{} {:.5E} {:.5E} {:.5E}").replace("E", "D"), {"format": "basic"}),
    "par.csv": ("PAR1,g,r,i\n" + rows("{},{},{},{}"), {"format": "csv"}),
    "bars.tbl": ("id|g|r|i\n" + rows("{}|{}|{}|{}"), {"format": "basic", "delimiter": "|"}),
}


def saved(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    return folder / name


@pytest.mark.parametrize("keep", [None, ["r"]])
@pytest.mark.parametrize("name", DOWNLOADS)
def test_the_output_opens_in_the_reader_of_the_input(tmp_path, name, keep):
    content, how = DOWNLOADS[name]
    annotate(source := saved(tmp_path, name, content), REDSHIFT, tmp_path / f"new_{name}", keep=keep)
    before, after = (ascii.read(path, guess=False, **how) for path in (source, tmp_path / f"new_{name}"))
    assert after.colnames == (keep or before.colnames) + NEW
    assert all(after[column].tolist() == before[column].tolist() for column in keep or before.colnames)
    np.testing.assert_allclose(after["z_phot"], TRUTH, rtol=1e-6)


@pytest.mark.parametrize("name", ["vizier.tsv", "irsa.tbl", "journal.txt"])
def test_downloads_give_their_units(tmp_path, name):
    source = saved(tmp_path, name, DOWNLOADS[name][0])
    assert [column.unit for column in open_tables(source)[0].columns[:4]] == ["", "mag", "mag", "mag"]
    annotate(source, REDSHIFT, tmp_path / "b.fits")
    table = Table.read(tmp_path / "b.fits")
    assert table["g"].unit == "mag" and list(table["g"]) == COLUMNS["g"] and list(table["id"]) == [1, 2, 3]
    assert name != "vizier.tsv" or (table["DE"][0], table["Name"][0]) == (-5.5, "A b")


def test_a_journals_table_keeps_its_title_and_notes(tmp_path):
    annotate(saved(tmp_path, "a.txt", MRT.replace("22.250", " " * 6)), REDSHIFT, tmp_path / "b.txt")
    assert {"Title: Three galaxies", "Note (1): AB."} <= set((tmp_path / "b.txt").read_text().splitlines())
    assert list(ascii.read(tmp_path / "b.txt", format="mrt")["z_phot"].mask) == [False, True, False]


@pytest.mark.parametrize("null", ["---", "...", "INDEF"])
def test_nulls_of_old_codes(tmp_path, null):
    source = saved(tmp_path, "a.dat", "# id g r i\n" + rows("{} {} {} {}").replace("22.25", null))
    assert list(REDSHIFT.predict(source)["z_phot_flag"]) == [0, 1, 0]


@pytest.mark.parametrize("keep", [None, ["FLAGS", "MAG_APER"]])
def test_sextractors_vectors(tmp_path, keep):
    source = saved(tmp_path, "a.cat", SEXTRACTOR + rows("{} {} {} {} 7"))
    for name in ("b.cat", "b.fits"):
        photometry = Photometry(bands="g,r,i", mag="MAG_APER[{index}]")
        annotate(source, REDSHIFT, tmp_path / name, photometry=photometry, keep=keep)
    table = ascii.read(tmp_path / "b.cat", format="sextractor")
    np.testing.assert_allclose(table["z_phot"], TRUTH, rtol=1e-6)
    assert list(table["MAG_APER_2"]) == COLUMNS["i"] and list(table["FLAGS"]) == [7] * 3
    assert table["MAG_APER"].unit == "mag"
    assert Table.read(tmp_path / "b.fits")["MAG_APER"].tolist() == [list(row[1:]) for row in ROWS]


def document(field, cells, version="1.3", after=""):
    """A VOTable of the galaxies, with one more column."""
    fields = "".join(f'<FIELD name="{band}" datatype="double"/>' for band in "gri")
    data = "".join(
        "<TR>" + "".join(f"<TD>{cell}</TD>" for cell in (first, *row[1:])) + "</TR>\n"
        for first, row in zip(cells, ROWS, strict=True)
    )
    return f"""<?xml version="1.0"?><VOTABLE version="{version}"><RESOURCE type="results">
<INFO name="QUERY_STATUS" value="OK"/><TABLE><FIELD name="odd" ID="c0" {field}/>{fields}<DATA><TABLEDATA>
{data}</TABLEDATA></DATA></TABLE>{after}</RESOURCE></VOTABLE>"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["vot", "ecsv"])
@pytest.mark.parametrize(
    ("field", "cells", "version", "expected"),
    [
        ('datatype="long"', [7, "", 0], "1.1", [7, None, 0]),
        ('datatype="char"', ["EXP", "DEV", "x"], "1.3", ["EXP", "DEV", "x"]),
        ('datatype="char" arraysize="*"', ["Göttingen", "a", "b"], "1.3", ["Göttingen", "a", "b"]),
        ('datatype="char" arraysize="9"', ["Göttingen", "a", "b"], "1.3", ["Göttingen", "a", "b"]),
        ('datatype="int" arraysize="*"', ["1 2", "3", "4 5 6"], "1.3", [[1, 2], [3], [4, 5, 6]]),
    ],
)
def test_cells_of_a_votable_are_kept(tmp_path, field, cells, version, expected, suffix):
    annotate(saved(tmp_path, "a.vot", document(field, cells, version)), REDSHIFT, tmp_path / f"b.{suffix}")
    found = Table.read(tmp_path / f"b.{suffix}").columns[0].tolist()
    assert [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in found] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document('datatype="short"', [1, 5000001, 2]), "line 4 .* column odd .*out of range"),
        (document('datatype="int"', [1, "null", 2]), "line 4 .* column odd .*'null'"),
        (document('datatype="char" arraysize="2"', ["a", "abc", "b"]), "column odd .*too long"),
        (re.sub("(?s)<TABLEDATA>.*</TABLEDATA>", "<FITS><STREAM/></FITS>", document("", "abc")), "as FITS"),
        ("<!DOCTYPE html>\n<html><title>414</title><h1>Request too long</h1></html>", "web page.*too long"),
        (
            '<VOTABLE><RESOURCE><INFO name="QUERY_STATUS" value="ERROR">No such table</INFO>'
            "</RESOURCE></VOTABLE>",
            "No such table",
        ),
    ],
    ids=range(6),
)
def test_an_answer_that_cannot_be_read_gets_its_true_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        REDSHIFT.predict(saved(tmp_path, "answer.csv", content))


@pytest.mark.parametrize("status", ["OVERFLOW", "ERROR"])
@pytest.mark.parametrize("name", ["a.vot", "a.tsv"])
def test_a_truncated_download_is_reported_and_keeps_its_mark(tmp_path, name, status):
    whole = document('datatype="int"', [1, 2, 3]) if name == "a.vot" else VIZIER
    assert open_tables(saved(tmp_path, name, whole))[0].warnings == []
    mark = f'</TABLE><INFO name="QUERY_STATUS" value="{status}"/>'
    cut = whole.replace("</TABLE>", mark) if name == "a.vot" else f"{whole}#INFO\tQUERY_STATUS={status}\n"
    source = saved(tmp_path, name, cut)
    outputs = [
        tmp_path / f"b{suffix}" for suffix in {source.suffix, ".vot", ".fits", ".ecsv", ".h5", ".pq", ".tbl"}
    ]
    for output in outputs:
        annotate(source, REDSHIFT, output)
    for path in (source, *outputs):
        [warning] = open_tables(path)[0].warnings
        assert "truncated" in warning and status in warning
    assert fits.getheader(tmp_path / "b.fits", 1)["QUERY_STATUS"] == status
    assert list(votable.parse(tmp_path / "b.vot").iter_info())[-1].value == status


@pytest.mark.parametrize("keep", [None, ["objid"]])
def test_an_index_that_pandas_stores_as_a_range(tmp_path, keep):
    pd.DataFrame(COLUMNS, pd.RangeIndex(500, 506, 2, name="objid")).to_parquet(tmp_path / "a.parquet")
    annotate(tmp_path / "a.parquet", REDSHIFT, tmp_path / "b.csv", keep=keep, where="objid > 500")
    found = pd.read_csv(tmp_path / "b.csv")
    assert (list(found["objid"]), list(found["z_phot_flag"])) == ([500, 502, 504], [16, 0, 0])
    annotate(tmp_path / "a.parquet", REDSHIFT, tmp_path / "b.parquet", keep=keep, where="objid > 500")
    assert list(pd.read_parquet(tmp_path / "b.parquet").reset_index()["objid"]) == [500, 502, 504]


def test_pandas_layout_of_hdf5_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["df/table"] = Table(COLUMNS).as_array()
        file["df"].attrs["pandas_type"] = np.bytes_("frame_table")
    with pytest.raises(InputError, match=r"pandas' own layout.*read_hdf"):
        REDSHIFT.predict(tmp_path / "a.h5")


def test_topcats_layouts_are_refused_by_name(tmp_path, program):
    Table(COLUMNS | {f"x{n}": [n] * 3 for n in range(1000)}).write(tmp_path / "wide.csv")
    Table(COLUMNS).write(tmp_path / "a.csv")
    for source, output, layout in (
        ("wide.csv", "wide.fits", "fits-basic"),
        ("a.csv", "a.fits", "colfits-basic"),
    ):
        subprocess.run(
            [program("stilts"), "tcopy", source, output, f"ofmt={layout}"], cwd=tmp_path, check=True
        )
    with pytest.raises(InputError, match="colfits layout"):
        REDSHIFT.predict(tmp_path / "a.fits")
    for name, keep in (("b.fits", None), ("b.parquet", None), ("b.fits", ["x999"])):
        with pytest.raises(InputError, match="wide layout for over 999 columns"):
            annotate(tmp_path / "wide.fits", REDSHIFT, tmp_path / name, keep=keep)
    annotate(tmp_path / "wide.fits", REDSHIFT, tmp_path / "b.parquet", keep=["x900"])
    assert pq.read_table(tmp_path / "b.parquet")["x900"].to_pylist() == [900] * 3


def test_a_table_packed_with_bzip2_is_not_passed_over():
    assert is_table_name("tile.fits.bz2") and not is_table_name("code.tar.bz2")


def test_a_record_says_nothing_of_columns_that_are_made_anew(tmp_path):
    annotate(planted.galaxies(5), [REDSHIFT, MASS], tmp_path / "a.fits")
    table = Table.read(tmp_path / "a.fits")
    table.remove_columns([name for name in table.colnames if name.startswith("log_mstar")])
    table.write(tmp_path / "b.fits")
    for name in ("c.fits", "c.parquet"):
        annotate(tmp_path / "b.fits", MASS, tmp_path / name, h0=100, redshift="z_phot")
    record = Provenance({"ANNOTATE": "", "MSTARH0": 100}, ["log_mstar", "log_mstar_err", "log_mstar_flag"])
    headers = [
        dict(fits.getheader(tmp_path / "c.fits", 1)),
        json.loads(pq.read_schema(tmp_path / "c.parquet").metadata[b"galaxy-annotator"]),
        MemoryTable(table).with_columns({"log_mstar": np.zeros(5)}, None, record).meta,
    ]
    for header in headers:
        assert [value for key, value in header.items() if key.startswith("MSTARH0")] == [100]
        assert Provenance.read(header, "z_phot").values["ZFORMID"] == REDSHIFT.identity
    assert table.meta["MSTARH0"] == 70
