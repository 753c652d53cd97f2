"""The commands and Python examples of the README and docs.

Each page runs in a folder of its own, with those of the sample files that it names and does not make itself.
A block that follows <!-- not run --> needs something that is not here.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from astropy.io import fits

from annotator.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
#: The public catalogues that the pages name.
PUBLIC = {
    "DATA": ".",
    "sweep.fits": "survey_files/sweep-310m005-320p000.fits",
    "photoObj.fits": "survey_files/photoObj-001000-1-0100.fits",
    "dc2_train.fits": "redshift/dc2_train.fits",
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The demo's files, and copies of them under other names."""
    folder = tmp_path_factory.mktemp("samples")
    assert run(["demo", str(folder)]) == 0
    shutil.copy(folder / "redshift.json", folder / "z.json")
    for name in ("survey.fits", "in.fits", "tiles/a.fits", "tiles/b.fits", "catalogue/a.fits"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(folder / "training.fits", folder / name)
    rows = fits.getdata(folder / "training.fits")
    names = {"ID": "id", "RA": "u", "DEC": "g"} | {f"MAG_{band.upper()}": band for band in "ugriz"}
    columns = [fits.Column(new, "E", array=rows[old]) for new, old in names.items()]
    fits.BinTableHDU.from_columns(columns).writeto(folder / "mine.fits")
    fits.BinTableHDU(rows, name="OBJECTS").writeto(folder / "survey.fits.gz")
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, samples, tmp_path, request):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    code = "".join(text for _, text in blocks)

    def is_needed(name):
        first = re.search(rf'(-o |out=|save\("|demo )?(?<![\w./-]){re.escape(name)}(?![\w.-])', code)
        return first is not None and first[1] is None

    for path in filter(lambda path: is_needed(path.name), samples.iterdir()):
        (tmp_path / path.name).symlink_to(path)
    for name in filter(is_needed, PUBLIC):
        (tmp_path / name).symlink_to(request.getfixturevalue("data") / PUBLIC[name])
    if "stilts " in code:
        request.getfixturevalue("program")("stilts")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in blocks:
        command = ["bash", "-e", "-c", text] if language == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{text}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
