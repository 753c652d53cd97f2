"""The head of a text table: its comments, its delimiter and the names of its columns."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from annotator.errors import InputError

#: Stands for any run of blanks and tabs.
WHITESPACE = " "
_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eEdD][-+]?\d+)?|null|nan", re.IGNORECASE)
#: An empty row, or the line by which Excel is told the delimiter.
_BLANK = re.compile(r"[\s,;|]*|sep=.\s*")
#: ANNZ puts a type before each name, as in F:MAG_U.
_ANNZ_TYPE = re.compile(r"^U?[BSILFDC]:")


@dataclass(frozen=True)
class Head:
    #: One for each field.
    names: Sequence[str]
    delimiter: str
    #: The comment lines above the rows, without the one that holds the names.
    comments: Sequence[str] = ()
    #: The line that holds the names, if the delimiter and more names may follow it.
    header: str | None = None
    #: The number of lines above the first row.
    lines: int = 0
    #: Whether the names are in a comment above the others.
    names_come_first: bool = False
    #: The fields of the lines below the names: VizieR's units, and its dashes.
    under: Sequence[Sequence[str]] = ()
    #: Whether the columns are numbered in comments, as SExtractor has them.
    is_numbered: bool = False
    #: Whether a row of nothing but delimiters is one of nulls, and not a spreadsheet's leftover.
    has_null_rows: bool = False
    #: By column, its unit and description.
    notes: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[tuple[str, range]]:
        """Each column's name, and the places of its fields. Only SExtractor has vectors."""
        columns: list[tuple[str, range]] = []
        for place, name in enumerate(self.names):
            stem = name.partition("[")[0] if self.is_numbered else name
            start = columns.pop()[1].start if stem != name and not name.endswith("[0]") else place
            columns.append((stem, range(start, place + 1)))
        return columns


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == WHITESPACE:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def read_head(lines: Iterable[str], names: Sequence[str] | None, label: str) -> Head:
    comments: list[str] = []
    found: list[tuple[int, str]] = []
    lines, ahead = itertools.tee(lines)
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(
                f"{label} is not FITS, Parquet, HDF5, VOTable or UTF-8 text: "
                "unpack it if it is an archive, or save it from a spreadsheet as 'CSV UTF-8'."
            )
        if line.lstrip().startswith("#"):
            comments += [] if found else [line.rstrip("\n")]
        elif not _BLANK.fullmatch(line):
            found.append((number, line.rstrip("\n")))
            if len(found) == 2:
                break
    if not found:
        raise InputError(f"{label} has no rows, and no header outside its comments.")
    number, first = found[0]
    delimiter = _delimiter(first, found[-1][1])
    fields = split(first, delimiter)
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in fields)
    if not numbers or (names is None and 2 * numbers < sum(map(bool, fields))):
        _check_header(fields, found, names, label)
        below = [line.rstrip("\n") for line in itertools.islice(ahead, number, number + 2)]
        return _with_underline(Head(fields, delimiter, comments, first, number), below)
    # A stray tab may stand among blanks.
    delimiters = [delimiter, WHITESPACE] if delimiter == "\t" else [delimiter]
    if names is None:
        return _from_comments(comments, found[0], delimiters, label)
    delimiter = next((one for one in delimiters if len(split(first, one)) == len(names)), delimiter)
    fields = split(first, delimiter)
    if len(names) != len(fields):
        raise InputError(
            f"--names lists {len(names)} columns, and line {number} of {label} has {len(fields)}."
        )
    return Head(names, delimiter, comments, None, number - 1)


def _with_underline(head: Head, below: list[str]) -> Head:
    """VizieR puts a line of units and a line of dashes below the names."""
    under = [split(line, head.delimiter) for line in below]
    for count, dashes in enumerate(under, 1):
        is_rule = all(set(cell) == {"-"} for cell in dashes) and len(set(dashes) - {"--", "---"}) > 0
        units = under[0] if count > 1 else [""] * len(dashes)
        if (
            is_rule
            and len(units) == len(dashes) == len(head.names)
            and not any(map(_NUMBER.fullmatch, units))
        ):
            notes = {name: {"unit": unit} for name, unit in zip(head.names, units, strict=True)}
            kept = [
                line.split(head.delimiter) if head.delimiter != WHITESPACE else line.split()
                for line in below[:count]
            ]
            return replace(head, under=kept, notes=notes, lines=head.lines + count)
    return head


def _delimiter(first: str, second: str) -> str:
    """The delimiter that makes the most fields of the first line, unless only whitespace fits both lines."""
    best = max(_DELIMITERS, key=lambda delimiter: len(split(first, delimiter)))
    if len(split(first, best)) == 1 or (_fits(first, second, WHITESPACE) and not _fits(first, second, best)):
        return WHITESPACE
    # A stray tab among blanks leaves several names above as many numbers.
    runs = (cell.split() for cell in split(second, best))
    has_run = any(len(run) > 1 and all(map(_NUMBER.fullmatch, run)) for run in runs)
    is_named = not any(map(_NUMBER.fullmatch, first.split()))
    return WHITESPACE if best == "\t" and has_run and is_named and _fits(first, second, WHITESPACE) else best


def _fits(first: str, second: str, delimiter: str) -> bool:
    return len(split(first, delimiter)) == len(split(second, delimiter)) > 1


def _check_header(
    fields: list[str], found: list[tuple[int, str]], names: Sequence[str] | None, label: str
) -> None:
    (number, first), second = found[0], found[-1][1]
    # A spreadsheet pads a title with delimiters; elsewhere it has none of those that the table uses.
    is_padded = len(fields) > 2 and not any(fields[1:])
    is_bare = _delimiter(first, first) == WHITESPACE != _delimiter(second, second)
    if is_padded or (is_bare and not _fits(first, second, WHITESPACE)):
        raise InputError(
            f"line {number} of {label}, {first[:40]!r}, does not name the columns below it: "
            "if it is a title, delete it or begin it with #."
        )
    if names is not None:
        raise InputError(f"{label} names its columns on line {number}: leave out --names.")


def _from_comments(comments: list[str], row: tuple[int, str], delimiters: list[str], label: str) -> Head:
    """The layout of a file whose names are in a comment: the last, the first, or one for each column."""
    number, line = row
    if any(re.match(r"#\s+1\s+\w", text) for text in comments[:1]):
        return _from_sextractor(comments, len(line.split()), number - 1)
    for delimiter in delimiters:
        count = len(split(line, delimiter))
        found = {place: _names_in(comments[place]) for place in (len(comments) - 1, 0) if comments}
        found = {place: names for place, names in found.items() if len(names) == count}
        if not found:
            continue
        place, names = next(iter(found.items()))
        # Below the names may stand their units, or EAZY's filter numbers, which begin with the same `id`.
        if 0 in found and (len(set(names)) < count or names[0].lower() == found[0][0].lower()):
            place, names = 0, found[0]
        header = comments.pop(place)
        if all(map(_ANNZ_TYPE.match, names)):
            return Head([_ANNZ_TYPE.sub("", name) for name in names], delimiter, comments, None, number - 1)
        text = header.lstrip().lstrip("#")
        can_go_on = _delimiter(text, text) == delimiter
        return Head(
            names, delimiter, comments, header if can_go_on else None, number - 1, can_go_on and place == 0
        )
    raise InputError(f"{label} has no header line: name its {count} columns with --names.")


def _names_in(comment: str) -> list[str]:
    text = comment.lstrip().lstrip("#")
    names = split(text, _delimiter(text, text))
    return [] if any(map(_NUMBER.fullmatch, names)) else names


def _from_sextractor(comments: list[str], count: int, lines: int) -> Head:
    from astropy.io import ascii

    table = ascii.read([*comments, " ".join("0" * count)], format="sextractor", guess=False)
    # astropy makes up a name for each field of a vector but the first, which alone has a line.
    numbered = {
        int(found[1]) - 1: text for text in comments if (found := re.match(r"#\s*(\d+)\s+[-\w]", text))
    }
    names, notes = [], {}
    for start, stop in itertools.pairwise([*sorted(numbered), count]):
        column = table.columns[start]
        names += [column.name] if stop == start + 1 else [f"{column.name}[{n}]" for n in range(stop - start)]
        unit = re.search(r"\[([^\[]+)\]\s*$", numbered[start])
        notes[column.name] = {"unit": unit and unit[1], "description": (column.description or "").strip()}
    others = [text for text in comments if text not in numbered.values()]
    return Head(names, WHITESPACE, others, lines=lines, is_numbered=True, notes=notes)
