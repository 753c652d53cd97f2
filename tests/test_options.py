"""The library's keywords."""

import inspect

import numpy as np
import pytest
from planted import PHOTOMETRY, REDSHIFT, galaxies

import annotator
from annotator import InputError, Photometry

TABLE = galaxies(100)
TRAIN = {"target": "z_spec", "photometry": PHOTOMETRY}


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (annotator.annotate, "table formulas output photometry where keep hdu jobs"),
        (REDSHIFT.predict, "table photometry redshift prefix"),
        (REDSHIFT.export, "to dialect outputs photometry"),
        (annotator.evaluate, "target estimate report where"),
        (annotator.train_redshift, "target weights validation method"),
        (annotator.train_mass, "redshift imf where"),
        (annotator.train_property, "name redshift form"),
        (annotator.mass_function, "area z_bins hdu"),
    ],
)
def test_help_shows_every_option(function, names):
    parameters = inspect.signature(function).parameters
    assert set(names.split()) <= parameters.keys()
    assert all(item.kind != item.VAR_KEYWORD for item in parameters.values())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: REDSHIFT.predict(TABLE, wher="i < 20"), "did you mean where"),
        (lambda: REDSHIFT.predict(TABLE, photometry="des"), "photometry takes Photometry"),
        (lambda: REDSHIFT.predict(TABLE, where=TABLE["i"] < 20), "where takes str"),
        (lambda: REDSHIFT.export("sql", limit=2.5), "limit takes int"),
        (lambda: annotator.annotate(TABLE, 3), "is no formula"),
        (lambda: annotator.train_redshift(TABLE, **TRAIN | {"target": TABLE["z_spec"]}), "target takes str"),
        (lambda: annotator.train_redshift(TABLE, **TRAIN, weights=np.ones(100)), "weights takes str"),
        (lambda: annotator.train_mass(TABLE, **TRAIN), "missing .* 'redshift'"),
        (lambda: Photometry(band="g,r"), "did you mean bands"),
    ],
)
def test_a_wrong_argument_is_an_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_numpy_numbers_and_run_options_are_taken():
    found = REDSHIFT.predict(TABLE, jobs=np.int64(1), propagated_error=np.True_)
    assert list(found)[-1] == "z_phot_err_phot"
