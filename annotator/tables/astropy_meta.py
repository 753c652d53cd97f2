"""astropy's YAML description of a table: the header of ECSV, which it also stores in HDF5 and Parquet."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import yaml
from astropy.io.misc.yaml import AstropyDumper
from astropy.table.meta import get_header_from_yaml
from astropy.table.serialize import SerializedColumn

from annotator.tables.provenance import with_cards
from annotator.tables.table import Additions

#: How to build coordinates, times and masked columns from plain ones.
RECIPES = "__serialized_columns__"


class _Dumper(AstropyDumper):
    pass


_Dumper.add_representer(OrderedDict, _Dumper.represent_dict)
_Dumper.add_multi_representer(object, lambda dumper, value: dumper.represent_str(str(value)))


def load(lines: Sequence[str]) -> dict[str, Any]:
    header = dict(get_header_from_yaml(lines))
    return header | {"meta": dict(header.get("meta") or {})}


def dump(header: Mapping[str, Any]) -> list[str]:
    filled = {key: value for key, value in header.items() if value or key == "datatype"}
    return yaml.dump(filled, Dumper=_Dumper, default_flow_style=None, sort_keys=False, width=130).splitlines()


def keywords(header: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in header["meta"].items() if key != RECIPES}


def notes(header: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each column's unit, description and so on."""
    entries = {stated["name"]: dict(stated.get("meta") or {}) | stated for stated in header["datatype"]}
    # A masked column or a quantity may have them in its recipe alone.
    for name, recipe in header["meta"].get(RECIPES, {}).items():
        if name in entries:
            entries[name] = {"unit": recipe.get("unit"), **recipe.get("__info__", {}), **entries[name]}
    return entries


def entry(name: str, dtype: np.dtype[Any], notes: Mapping[str, str]) -> dict[str, Any]:
    """What the description says of one column."""
    stated = {key: value for key, value in notes.items() if value and key != "ucd"}
    ucd = {"meta": {"ucd": notes["ucd"]}} if "ucd" in notes else {}
    return {"name": name, "datatype": "string" if dtype.kind in "SU" else dtype.name, **stated, **ucd}


def mask_recipe(name: str) -> dict[str, Any]:
    parts = {"data": SerializedColumn(name=name), "mask": SerializedColumn(name=f"{name}.mask")}
    return {"__class__": "astropy.table.column.MaskedColumn", **parts}


def annotated(header: Mapping[str, Any], kept: Sequence[str] | None, additions: Additions) -> dict[str, Any]:
    """The description of the kept columns and the new ones. astropy needs every column to be listed."""
    entries = {stated["name"]: stated for stated in header["datatype"]}
    names = list(entries) if kept is None else [name for name in kept if name in entries]
    new = [
        entry(name, dtype, {"description": additions.descriptions[name]})
        for name, dtype in additions.dtypes.items()
    ]
    meta = with_cards(keywords(header), additions.provenance.cards(header["meta"], additions.keep))
    recipes = header["meta"].get(RECIPES, {})
    if whole := {name: recipe for name, recipe in recipes.items() if set(_parts(recipe)) <= set(names)}:
        meta[RECIPES] = whole
    return {**header, "datatype": [*map(entries.get, names), *new], "meta": meta}


def _parts(recipe: Mapping[str, Any]) -> Iterator[str]:
    for value in recipe.values():
        if isinstance(value, SerializedColumn):
            yield from [value["name"]] if "name" in value else _parts(value)
