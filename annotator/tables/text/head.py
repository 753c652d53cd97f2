"""The head of a text table: its comments, its delimiter and the names of its columns."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
    names: Sequence[str]
    delimiter: str
    #: The comment lines above the rows, without the one that holds the names.
    comments: Sequence[str] = ()
    #: The line that holds the names, if the delimiter and more names may follow it.
    header: str | None = None
    #: The number of lines above the first row.
    lines: int = 0


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == WHITESPACE:
        line = line.replace("\t", " ").strip()
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def read_head(lines: Iterable[str], names: Sequence[str] | None, label: str) -> Head:
    comments: list[str] = []
    found: list[tuple[int, str]] = []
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
    numbers = sum(bool(_NUMBER.fullmatch(field)) for field in fields)
    if not numbers or (names is None and 2 * numbers < sum(map(bool, fields))):
        _check_header(fields, found, names, label)
        return Head(fields, delimiter, comments, first, number)
    if names is None:
        return _from_comments(comments, found[0], delimiter, label)
    if len(names) != len(fields):
        raise InputError(
            f"--names lists {len(names)} columns, and line {number} of {label} has {len(fields)}."
        )
    return Head(names, delimiter, comments, None, number - 1)


def _delimiter(first: str, second: str) -> str:
    """The delimiter that makes the most fields of the first line, unless only whitespace fits both lines."""
    best = max(_DELIMITERS, key=lambda delimiter: len(split(first, delimiter)))
    if len(split(first, best)) == 1 or (_fits(first, second, WHITESPACE) and not _fits(first, second, best)):
        return WHITESPACE
    return best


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


def _from_comments(comments: list[str], row: tuple[int, str], delimiter: str, label: str) -> Head:
    """The layout of a file whose names are in a comment: the last, the first, or one for each column."""
    number, line = row
    count = len(split(line, delimiter))
    if comments and re.match(r"#\s+1\s+\w", comments[0]):
        from astropy.io import ascii

        names = ascii.read([*comments, " ".join("0" * count)], format="sextractor", guess=False).colnames
        return Head(names, delimiter, comments, None, number - 1)
    for place in (len(comments) - 1, 0) if comments else ():
        text = comments[place].lstrip().lstrip("#")
        own = _delimiter(text, text)
        names = split(text, own)
        if len(names) == count and not any(map(_NUMBER.fullmatch, names)):
            if all(map(_ANNZ_TYPE.match, names)):
                names = [_ANNZ_TYPE.sub("", name) for name in names]
            header = comments.pop(place)
            return Head(
                names, delimiter, comments, header if own == delimiter == WHITESPACE else None, number - 1
            )
    raise InputError(f"{label} has no header line: name its {count} columns with --names.")
