"""Finding columns by name: exactly first, then without regard to case."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from annotator.errors import InputError
from annotator.tables.inputs import Input
from annotator.tables.table import Column, Table


class Schema:
    def __init__(self, table: Table) -> None:
        self.label = table.label
        self._by_folded: dict[str, list[Column]] = {}
        for column in table.columns:
            self._by_folded.setdefault(column.name.lower(), []).append(column)

    def has(self, name: str) -> bool:
        return any(
            item.column.lower() in self._by_folded for item in (Input(name), Input(name).split_index())
        )

    def find(self, name: str, purpose: str) -> Column:
        loose = self._by_folded.get(name.lower(), [])
        matches = [column for column in loose if column.name == name] or loose
        if len(matches) > 1:
            raise InputError(
                f"{name} could be {' or '.join(column.name for column in matches)} in {self.label}: "
                "give the exact name of a column that stands there once."
            )
        if not matches:
            raise InputError(f"{self.label} has no column {name} for {purpose}. {self._nearest(name)}")
        return matches[0]

    def _nearest(self, name: str) -> str:
        folded = name.lower()
        close = difflib.get_close_matches(folded, self._by_folded, n=4, cutoff=0.5)
        # A band's other columns, such as FLUX_G for MAG_G, shortest first.
        letter = {word for word in folded.split("_") if len(word) < 3 or word == folded}
        alike = sorted((other for other in self._by_folded if letter & {*other.split("_")}), key=len)
        close += [other for other in alike if other not in close]
        shown = [self._by_folded[key][0].name for key in (close or list(self._by_folded))[:6]]
        return f"{'The nearest are' if close else 'Its columns begin'} {', '.join(shown)}."

    def resolve(self, wanted: Input) -> Input:
        """The input with its column's exact name, checked for type and shape."""
        item = wanted if wanted.column.lower() in self._by_folded else wanted.split_index()
        column = self.find(item.column, f"the {item.role}")
        is_text = item.test is not None and isinstance(item.test.value, str)
        if column.kind not in (("text", "unknown") if is_text else ("number", "logical", "unknown")):
            holds = {"number": "numbers", "logical": "true or false", "other": "neither numbers nor text"}
            raise InputError(
                f"column {column.name} of {self.label} holds {holds.get(column.kind, 'text')}, "
                f"and the {item.role} needs {'text' if is_text else 'numbers'}."
            )
        if item.index is None and column.length not in (None, 1):
            raise InputError(
                f"column {column.name} of {self.label} is a vector of {column.length}: "
                f"name an element, as in '{column.name}[{{index}}]' or '{column.name}[0]'."
            )
        if item.index is not None and item.index >= (column.length or 0):
            raise InputError(
                f"column {column.name} of {self.label} has no element {item.index}: "
                + (f"it has {column.length}, counted from 0." if column.length else "it is not a vector.")
            )
        return replace(item, column=column.name, index=0 if column.length == 1 else item.index)

    def kept(self, keep: Sequence[str] | None, new: Sequence[str]) -> tuple[str, ...] | None:
        """The exact names of the columns to keep (None for all), none of which may clash with a new one."""
        if keep is None:
            kept, folded = None, set(self._by_folded)
        else:
            kept = tuple(dict.fromkeys(self.find(name, "--keep").name for name in keep))
            folded = {name.lower() for name in kept}
        if clashes := [self._by_folded[name.lower()][0].name for name in new if name.lower() in folded]:
            raise InputError(f"{self.label} already has a column {clashes[0]}: give the new ones a --prefix.")
        return kept
