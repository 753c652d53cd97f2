"""The record of how columns were made. A table that was annotated twice has two."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from annotator.formula.quantity import STANDARD

#: Keywords of up to eight capitals, as in FITS, each with its value and a comment.
Cards: TypeAlias = Mapping[str, tuple[Any, str]]
KEYWORDS = {
    "ANNOTATE": "program that added the columns",
    "ZFORMULA": "redshift formula",
    "MFORMULA": "mass formula",
    "PFORMULA": "formulas of other properties",
    **dict.fromkeys(["ZFORMID", "MFORMID", "PFORMID"], "its identity"),
    "MSTARH0": "[km/s/Mpc] Hubble constant of the masses",
    "MSTAROM": "matter density of the masses",
    "MSTARIMF": "initial mass function of the masses",
    "MSTARSRC": "masses trained on",
    "MSTARZ": "redshift column of the masses",
    "PFORMZ": "redshift column of the properties",
    "ANNWHERE": "rows selected",
    "ANNNOTES": "",
    "ANNCOLS": "columns that this record describes",
}


def numbered(keyword: str, suffix: str) -> str:
    """The keywords of a later record end in 2, 3 and so on."""
    return keyword[: 8 - len(suffix)] + suffix


def suffix_of(key: str) -> str:
    """The number of a record, from its keyword ANNCOLS."""
    return key.lstrip("ANCOLS")


@lru_cache(maxsize=8192)
def plain_keyword(key: str) -> str | None:
    """The entry of KEYWORDS that a header's key stands for. None for a key of the user's own."""
    suffixes = ["", *(key[-n:] for n in (1, 2, 3) if key[-n:].isdecimal())]
    return next((word for suffix in suffixes for word in KEYWORDS if numbered(word, suffix) == key), None)


@dataclass(frozen=True)
class Provenance:
    #: By keyword.
    values: Mapping[str, Any]
    columns: Sequence[str]
    notes: Sequence[str] = ()

    def cards(self, header: Mapping[str, Any], keep: Sequence[str] | None = None) -> Cards:
        """What stays true of the header's earlier records, and then this one."""
        earlier = {key: (value, "") for key, value in self.still_true(header, keep).items()}
        values = {**self.values, "ANNNOTES": "; ".join(self.notes), "ANNCOLS": ",".join(self.columns)}
        records = (
            {numbered(key, suffix): (value, KEYWORDS[key]) for key, value in values.items()}
            for suffix in itertools.chain([""], map(str, itertools.count(2)))
        )
        return earlier | next(record for record in records if earlier.keys().isdisjoint(record))

    def still_true(self, header: Mapping[str, Any], keep: Sequence[str] | None) -> dict[str, Any]:
        """The header's records, without what they say of columns that are dropped or made anew."""
        values = {str(key): value for key, value in header.items() if plain_keyword(str(key))}
        kept, new = {name.lower() for name in keep or ()}, {name.lower() for name in self.columns}
        for key in [key for key in values if plain_keyword(key) == "ANNCOLS"]:
            old = str(values[key]).split(",")
            left = [n for n in old if n.lower() not in new and (keep is None or n.lower() in kept)]
            if left == old:
                continue
            values[key] = ",".join(left)
            gone = [q.letter for q in STANDARD.values() if q.column not in values[key]]
            for word in (word for word in KEYWORDS if not left or word[0] in gone):
                values.pop(numbered(word, suffix_of(key)), None)
        return values

    @classmethod
    def read(cls, header: Mapping[str, Any], column: str) -> "Provenance | None":
        """The header's record of a column."""
        for suffix in ("", *map(str, range(2, 100))):
            columns = str(header.get(numbered("ANNCOLS", suffix), "")).split(",")
            if column.lower() in map(str.lower, columns):
                keys = {word: numbered(word, suffix) for word in KEYWORDS}
                return cls({word: header[key] for word, key in keys.items() if key in header}, columns)
        return None


def with_cards(header: Mapping[str, Any], cards: Cards) -> dict[str, Any]:
    """A header's values, with the cards in place of its records."""
    others = {str(key): value for key, value in header.items() if not plain_keyword(str(key))}
    return others | {key: value for key, (value, _) in cards.items()}
