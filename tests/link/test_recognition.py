"""With no formula named, the survey is recognised from the columns."""

from dataclasses import replace

import numpy as np
import pytest
from planted import REDSHIFT, galaxies

from annotator import InputError, Photometry, annotate, survey
from annotator.formula.expression import parse
from annotator.formula.steps import Step

SDSS = {
    f"modelMag_{b}": np.array([m]) for b, m in zip("ugriz", [18.36, 16.45, 15.55, 15.09, 14.78], strict=True)
}
SDSS |= {f"extinction_{band}": np.array([0.1]) for band in "ugriz"} | {"type": np.array([3])}
KIDS = {f"MAG_GAAP_{b}": np.array([21 - 0.3 * n]) for n, b in enumerate(survey("kids").bands)}
KIDS |= {"MAG_AUTO": np.array([20.0]), "SG2DPHOT": np.array([0]), "Z_B": np.array([0.3])}


@pytest.mark.parametrize(
    ("file", "name"), [("photoObj-001000-1-0100.fits", "sdss"), ("sweep-310m005-320p000.fits", "legacy")]
)
def test_a_surveys_own_file_needs_no_options(cli, data, tmp_path, file, name):
    source = data / "survey_files" / file
    first, second, *_ = cli("annotate", source, "-o", tmp_path / "a.fits").out.splitlines()
    assert first == f"Survey: {name}"
    words = [word for formula in second.removeprefix("Formulas: ").split(", ") for word in ("-f", formula)]
    cli("annotate", source, *words, "-o", tmp_path / "b.fits")
    assert (tmp_path / "a.fits").read_bytes() == (tmp_path / "b.fits").read_bytes()


def test_an_option_changes_its_part_of_the_recognised_preset():
    found = annotate(SDSS)
    assert found["z_phot"] == pytest.approx(0.081, abs=0.02) and found["log_mstar"] == pytest.approx(
        11.1, abs=0.3
    )
    clean = {name: values - 0.1 * name.startswith("model") for name, values in SDSS.items()}
    assert annotate(clean, photometry=Photometry(dereddened=True))["z_phot"] == pytest.approx(found["z_phot"])


@pytest.mark.parametrize(
    ("table", "message"),
    [(galaxies(3), "no known survey"), (SDSS | KIDS, "sdss-db and kids: choose"), (KIDS, "--redshift")],
)
def test_one_line_says_what_to_do(table, message):
    with pytest.raises(InputError, match=message):
        annotate(table)


@pytest.mark.parametrize("options", [{}, {"mag": "{band}"}, {"bands": "r,i"}])
def test_a_table_may_lack_an_optional_band_altogether(options):
    bands = tuple(replace(band, optional=band.name != "i") for band in REDSHIFT.bands)
    steps = Step("value", parse("0.01 * mag_g + has_g")), Step("error", 0.1)
    formula, table = replace(REDSHIFT, bands=bands, steps=steps), galaxies(3)
    del table["g"], table["g_err"]
    with pytest.warns(UserWarning, match="no band g"):
        found = formula.predict(table, photometry=Photometry(**options))
    assert found["z_phot_flag"].tolist() == [64] * 3 and found["z_phot"] == pytest.approx(0.21)
