"""astropy's YAML description of a table, as it is stored in HDF5 and Parquet."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np


def set_units(table: Any, description: str) -> None:
    """Give an astropy Table's columns the units in astropy's YAML description of them."""
    from astropy.table.meta import get_header_from_yaml

    for entry in get_header_from_yaml(description.splitlines())["datatype"]:
        if "unit" in entry and entry["name"] in table.colnames:
            table[entry["name"]].unit = entry["unit"]


def with_new_columns(description: str, dtypes: Mapping[str, np.dtype[Any]]) -> str:
    """astropy's YAML description of a table, which it cannot read unless every column is listed."""
    entries = "".join(f"\n- {{name: {name}, datatype: {dtype}}}" for name, dtype in dtypes.items())
    return re.sub(r"^datatype:$", f"datatype:{entries}", description, count=1, flags=re.MULTILINE)
