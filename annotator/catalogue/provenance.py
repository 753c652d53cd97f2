"""What a table records of how its columns were made, wherever the FITS annotator does not write it."""

import itertools
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from annotator.catalogue.annotation import Annotation

#: Keywords of up to eight capitals, as in FITS, each with its value and a comment.
Cards: TypeAlias = Mapping[str, tuple[Any, str]]
_KEYWORD = re.compile("ANN(OT|CO|WH|NO)|[ZM]FORM|MSTAR")


def cards_of(annotation: Annotation, header: Mapping[str, Any]) -> Cards:
    """The header's earlier records, if any of their columns is kept, and this annotation's.

    As in FITS, the keywords of a later record end in 2, 3 and so on.
    """
    earlier = {str(key): (value, "") for key, value in header.items() if _KEYWORD.match(str(key))}
    described = {name for key in earlier if key.startswith("ANNCO") for name in str(header[key]).split(",")}
    if annotation.keep is not None and described.isdisjoint(annotation.keep):
        earlier = {}
    entries = [
        *annotation.provenance(),
        ("ANNNOTES", "; ".join(annotation.notes()), ""),
        ("ANNCOLS", ",".join(annotation.dtypes), "columns that this record describes"),
    ]
    records = (
        {key[: 8 - len(suffix)] + suffix: (value, note) for key, value, note in entries}
        for suffix in itertools.chain([""], map(str, itertools.count(2)))
    )
    return earlier | next(record for record in records if earlier.keys().isdisjoint(record))


def with_cards(header: Mapping[str, Any], cards: Cards) -> dict[str, Any]:
    """A header's values, with the cards in place of its records."""
    others = {str(key): value for key, value in header.items() if not _KEYWORD.match(str(key))}
    return others | {key: value for key, (value, _) in cards.items()}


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
