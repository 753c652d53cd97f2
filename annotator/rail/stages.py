"""An informer that trains a redshift formula, and an estimator that gives its p(z) as a qp ensemble."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import qp
from ceci.config import StageParameter
from rail.core.common_params import SharedParams
from rail.estimation.estimator import CatEstimator
from rail.estimation.informer import CatInformer

from annotator.arrays import Array
from annotator.errors import InputError
from annotator.formula.photometry import Photometry
from annotator.science.calibration import mixture_of
from annotator.science.magnitudes import UNDETECTED
from annotator.science.mixture import cdf
from annotator.training.redshift import train_redshift

_COLUMNS = ("bands", "err_bands", "nondetect_val", "nonobserved_val")


def _options(stage: Any, *shared: str) -> Any:
    options = stage.config_options.copy()
    options.update({name: SharedParams.copy_param(name) for name in shared})
    return options


def _photometry(config: Any, data: Any, names: Sequence[str]) -> tuple[dict[str, Array], Photometry]:
    """The columns of the bands, which get these names, with RAIL's marks for no measurement translated."""
    if len(names) != len(config.bands):
        raise InputError(
            f"the formula has {len(names)} bands, and the option bands lists {len(config.bands)}."
        )
    table = {name: np.array(data[name], float) for name in (*config.bands, *config.err_bands)}
    for values in (table[name] for name in config.bands):
        undetected = np.isclose(values, config.nondetect_val, equal_nan=True)
        values[np.isclose(values, config.nonobserved_val)] = np.nan
        values[undetected] = UNDETECTED
    errors = ",".join(config.err_bands) or None
    return table, Photometry(bands=names, mag=",".join(config.bands), mag_err=errors, whole=True)


class FormulaInformer(CatInformer):
    """Train a redshift formula. The model is an `annotator.Formula`."""

    name = "FormulaInformer"
    entrypoint_function = "inform"
    interactive_function = "formula_informer"
    config_options = _options(CatInformer, *_COLUMNS, "ref_band", "redshift_col")
    config_options.update(train_options=StageParameter(dict, {}, msg="keywords for annotator.train_redshift"))

    def run(self) -> None:
        config, data = self.config, self.get_data("input")
        data = data[config.hdf5_groupname] if config.hdf5_groupname else data
        if config.ref_band not in config.bands:
            raise InputError(f"ref_band {config.ref_band} is not among the bands.")
        names = [f"b{place}" for place, _ in enumerate(config.bands, 1)]
        table, photometry = _photometry(config, data, names)
        self.model = train_redshift(
            {name: np.asarray(data[name]) for name in data.keys()} | table,  # noqa: SIM118 (any kind of table)
            target=config.redshift_col,
            photometry=photometry,
            reference=names[config.bands.index(config.ref_band)],
            **config.train_options,
        )
        self.add_data("model", self.model)


class FormulaEstimator(CatEstimator):
    """Give a formula's p(z). A galaxy without a value gets a flat one, and NaN for `zmode` and `z_phot`."""

    name = "FormulaEstimator"
    entrypoint_function = "estimate"
    interactive_function = "formula_estimator"
    config_options = _options(CatEstimator, *_COLUMNS)

    def _process_chunk(self, start: int, end: int, data: Any, first: bool) -> None:
        table, photometry = _photometry(self.config, data, self.model.band_names)
        columns = self.model.predict(table, photometry=photometry, pdf=True)
        grid, step = np.linspace(self.config.zmin, self.config.zmax, self.config.nzbins, retstep=True)
        distributions = mixture_of({name.removeprefix("z_phot_"): values for name, values in columns.items()})
        # The mean over each cell, since a p(z) may be narrower than the grid.
        density = np.diff(cdf(*distributions, np.append(grid, grid[-1] + step) - step / 2)) / step
        given = density.sum(1) > 0
        density[~given] = 1.0
        ensemble = qp.Ensemble(qp.interp, data={"xvals": grid, "yvals": density})
        ancillary = {name: columns[name] for name in ("z_phot", "z_phot_err", "z_phot_flag")}
        ensemble.set_ancil({"zmode": np.where(given, grid[density.argmax(1)], np.nan), **ancillary})
        self._do_chunk_output(ensemble, start, end, first, data=data)
