import csv
import gzip

import numpy as np
import planted
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from planted import REDSHIFT

from annotator import InputError, annotate
from annotator.tables.formats import open_tables
from annotator.tables.inputs import Input
from annotator.tables.text import lines as text

CLEAN = """\
id,g,r,i,name
1237648720693755918,21.50,20.10,19.60,007
1237648720693755919,22.25,20.90,20.25,M31
1237648720693755920,,20.00,19.50,x
"""
TRUTH = [*planted.true_redshift({"g": [21.5, 22.25], "r": [20.1, 20.9], "i": [19.6, 20.25]}), np.nan]
NEW = ["z_phot", "z_phot_err", "z_phot_flag"]
SPACED = CLEAN.replace(",,", ",nan,").replace(",", "  \t ")
SAVED_AS = {
    "clean.csv": CLEAN,
    "casjobs.csv": "#Table1\n" + CLEAN.replace(",,", ",null,"),
    "spreadsheet.csv": "\ufeff" + (CLEAN + ",,,,\n,,,,\n").replace(",", ";").replace("\n", "\r\n"),
    "excel.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "comments.csv": "# from a query, 2024\n\n# a,b\n" + CLEAN.replace("007\n", "007\n# the rest\n\n"),
    "quoted.csv": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded.csv": CLEAN.replace(",", " , "),
    "unended.csv": CLEAN.rstrip(),
    "line_break.csv": CLEAN.replace("M31", '"two\n\n#lines, ""quoted"""').replace(",x", ',5" wide'),
    "latin.csv": CLEAN.replace("M31", "Andr\udcf3meda"),
    "annz.csv": "#UL:id;F:g;F:r;F:i;C:name\n" + CLEAN.partition("\n")[2],
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "aligned.txt": SPACED.replace("M31", '"M  31"'),
    "commented.dat": "# three galaxies\n# " + SPACED,
    "sextractor.cat": "".join(f"#   {n} {c}  text\n" for n, c in enumerate(["id", *"gri", "name"], 1))
    + SPACED.partition("\n")[2],
}


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode(errors="surrogateescape"))
    return folder / name


def column(path, name):
    return np.concatenate([block[0] for block in open_tables(path)[0].blocks([Input(name)])])


@pytest.fixture(params=[1 << 20, 20], ids=["one block", "a block for each line"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", request.param)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(tmp_path, name):
    source, output = saved(tmp_path, name, SAVED_AS[name]), tmp_path / f"new_{name}"
    annotate(source, REDSHIFT, output)
    np.testing.assert_allclose(column(output, "z_phot"), TRUTH, rtol=1e-6)
    rows = [line for line in source.read_bytes().splitlines() if b"12376" in line]
    assert len(rows) == 3 and all(row in output.read_bytes() for row in rows)


def test_the_output_is_the_input_with_more_fields(tmp_path):
    annotate(saved(tmp_path, "a.csv", CLEAN), REDSHIFT, tmp_path / "b.csv.gz")
    rows = list(csv.reader(gzip.decompress((tmp_path / "b.csv.gz").read_bytes()).decode().splitlines()))
    assert [row[:5] for row in rows] == list(csv.reader(CLEAN.splitlines()))
    assert rows[0][5:] == NEW and rows[3][5:] == ["nan", "nan", "1"]
    assert np.float32(rows[1][5]) == REDSHIFT.predict(tmp_path / "b.csv.gz")["z_phot"][0]


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t"), ("txt", " ")])
def test_kept_fields_keep_their_text(tmp_path, suffix, delimiter):
    source = saved(tmp_path, "a.csv", SAVED_AS["line_break.csv"].replace("\n\n#", "\t"))
    annotate(source, REDSHIFT, tmp_path / f"b.{suffix}", keep=["name", "id", "g"])
    with (tmp_path / f"b.{suffix}").open(newline="") as stream:
        rows = list(csv.reader(stream, delimiter=delimiter))
    assert [row[:3] for row in rows] == [
        ["name", "id", "g"],
        ["007", "1237648720693755918", "21.50"],
        ['two\tlines, "quoted"', "1237648720693755919", "22.25"],
        ['5" wide', "1237648720693755920", ""],
    ]


@given(
    st.lists(st.text('a0é ,;\t\n"#', max_size=6), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_any_field_survives(tmp_path_factory, fields, delimiter, keep):
    folder = tmp_path_factory.mktemp("text")
    with (folder / "a.txt").open("w", newline="", encoding="utf-8") as stream:
        rows = [["note", "g", "r", "i"], *([field, "21", "20", "19.5"] for field in fields)]
        csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", 30)
        annotate(folder / "a.txt", REDSHIFT, folder / "b.txt", keep=["note"] if keep else None)
    with (folder / "b.txt").open(newline="", encoding="utf-8") as stream:
        assert [row[0] for row in csv.reader(stream, delimiter=delimiter)] == ["note", *fields]


def test_a_column_whose_type_changes_late(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
    ids = [*map(str, range(500)), "0042", "1e5", "J0012+34"]
    source = saved(tmp_path, "a.csv", "id,g,r,i\n" + "".join(f"{id},21,20,19.5\n" for id in ids))
    annotate(source, REDSHIFT, tmp_path / "b.csv")
    assert [line.split(",")[0] for line in (tmp_path / "b.csv").read_text().splitlines()[1:]] == ids
    annotate(source, REDSHIFT, tmp_path / "b.fits")
    assert list(Table.read(tmp_path / "b.fits")["id"]) == ids


def test_conditions_on_text_identifiers_and_logicals(tmp_path):
    lines = zip(CLEAN.replace(",,", ",21,").splitlines(), ["ok", "False", "T", "null"], strict=True)
    source = saved(tmp_path, "a.csv", "".join(f"{line},{ok}\n" for line, ok in lines))
    for where in ("id == 1237648720693755919", "name == 'M31'", "ok"):
        assert list(REDSHIFT.predict(source, where=where)["z_phot_flag"]) == [16, 0, 16]


def test_a_row_that_begins_like_a_comment_is_kept(tmp_path):
    source = saved(tmp_path, "a.csv", CLEAN.replace("1237648720693755919", "#N/A"))
    np.testing.assert_allclose(REDSHIFT.predict(source)["z_phot"], TRUTH, rtol=1e-6)


@pytest.mark.usefixtures("blocks")
def test_columns_that_are_empty_at_first(tmp_path):
    source = saved(tmp_path, "a.csv", "g,r,i,type,ok\n" + ",20,19.5,,\n" * 5 + "21,20,19.5,EXP,True\n")
    assert list(REDSHIFT.predict(source, where="type != 'PSF' and ok")["z_phot_flag"]) == [16] * 5 + [0]


def test_a_header_alone(tmp_path):
    annotate(saved(tmp_path, "a.csv", "g,r,i\n"), REDSHIFT, tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text() == "g,r,i,z_phot,z_phot_err,z_phot_flag\n"


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("22.25", "22.25x"), "line 3 of .* has '22.25x' for g, which is not a number"),
        (CLEAN.replace("22.25", "0x16"), "line 3 of .* has '0x16' for g"),
        ("# a\n" + CLEAN.replace("\n1", "\n\n1").replace("20.00", ">20"), "line 8 of .* has '>20' for r"),
        (CLEAN.replace(",", ";").replace(".", ","), "line 2 of .* with a point, not a comma"),
        (CLEAN.replace("22.25", "22,25"), "line 3 of .* has 6 fields for 5 columns"),
        (CLEAN[:-10], "line 4 of .* has 3 fields for 5 columns"),
        (CLEAN.replace("M31", '"M31'), "line 3 of .* opens a quote"),
        ("My galaxies\n" + CLEAN, "line 1 of .* if it is a title"),
        ("My galaxies,,,,\n" + CLEAN, "line 1 of .* if it is a title"),
        (CLEAN.partition("\n")[2], "no header line: name its 5 columns with --names"),
        (CLEAN.replace("name", "g"), "g could be g or g"),
        (CLEAN.encode("utf-16").decode(errors="surrogateescape"), "UTF-8"),
        ("# nothing\n", "has no rows"),
    ],
    ids=lambda value: value[:30].encode("ascii", "ignore").hex()[:8],
)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, content, message):
    source = saved(tmp_path, "a.csv", content)
    with pytest.raises(InputError, match=message):
        annotate(source, REDSHIFT, tmp_path / "b.csv")
    assert list(tmp_path.iterdir()) == [source]


def test_names_for_a_file_without_a_header(tmp_path):
    source, names = saved(tmp_path, "a.txt", SPACED.partition("\n")[2]), ["id", "g", "r", "i", "name"]
    annotate(source, REDSHIFT, tmp_path / "b.txt", names=names)
    table = Table.read(tmp_path / "b.txt", format="ascii.basic", delimiter="\\s")
    assert table.colnames == names + NEW
    np.testing.assert_allclose(table["z_phot"], TRUTH, rtol=1e-6)
    with pytest.raises(InputError, match="--names lists 4 columns, and line 1"):
        REDSHIFT.predict(source, names=names[1:])
    with pytest.raises(InputError, match="leave out --names"):
        REDSHIFT.predict(tmp_path / "b.txt", names=names + NEW)


def test_names_for_rows_that_are_mostly_text(tmp_path):
    source = saved(tmp_path, "a.csv", "a,b,c,d,21.5,20.1,19.6\n")
    np.testing.assert_allclose(REDSHIFT.predict(source, names=[*"abcdgri"])["z_phot"], TRUTH[:1], rtol=1e-6)


def test_published_training_sets(data, cli, tmp_path):
    annz, gaz = data / "as_published/boss_dr10_2.csv", data / "as_published/gaz_train_head.txt"
    np.testing.assert_array_equal(column(annz, "MAG_G"), np.loadtxt(annz, delimiter=",")[:, 2])
    train = ["train", "redshift", "--bands", "u,g,r,i,z", "--form", "polynomial", "--terms", "4"]
    cli(*train, annz, "--mag", "MAG_{band}", "--target", "Z", "-o", tmp_path / "a.json")
    cli(*train, gaz, "--names", "u,g,r,i,z,a,b,c,d,e,zs", "--target", "zs", "-o", tmp_path / "b.json")
