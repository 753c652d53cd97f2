#!/usr/bin/env python3
"""Galaxy formulas that need only Python's standard library.

As a module:  from formula import predict
As a script:  python formula.py IN.fits OUT.fits [--overwrite] [--ignore-units]
"""
# Written by galaxy-annotator 0.2.0.
# Mass formula paus-mass (linear, id 9651a3654cae)
#   Caution: Two parts are not the paper's: the digits before the decimal point of its
#       constants were inferred, and the line between red and blue was fitted to DESI
#       and SCOTCH galaxies. It is for CFHT MegaCam filters.
#   Population: A GALFORM mock of PAUS with observational errors: i < 24 and z < 2.
#   Limits: It comes from a simulation. The range is that of SDSS and SCOTCH galaxies.
#       The paper's masses, in solar masses / h, are converted.
#   Credit: Kumar et al. (2025), arXiv:2512.13389, section 4.4.
#   Magnitudes: ordinary AB magnitudes in u, g, r, i; as in the training table
#   Masses: log10 solar masses; H0 67.77, Omega_m 0.307, IMF kennicutt; trained on the
#       GALFORM mock of PAUS
#   Valid range: mag_i <= 24, -24.295 <= mag_u + aperture - dm <= -13.205, -26.085 <=
#       mag_i + aperture - dm <= -16.715, -0.27 <= mag_g - mag_r <= 2.4, redshift <= 2,
#       distance <= 19.2
#   Held-out accuracy: n 7980, rms 0.264, nmad 0.0889, bias -0.219, outlier_fraction
#       0.24, beyond_0.1 0.915, mae 0.238, coverage_68 0.77
# Reads
#   magnitude: u=u, g=g, r=r, i=i
#   redshift: Z_B
#   no error columns: the error estimates do without them
# Units
#   magnitude: AB magnitudes
# Gives
#   log_mstar: log10 of the stellar mass in solar masses
#   log_mstar_err: 68% half-width of the mass in dex
#   log_mstar_flag: mass flag bits
# Flag bits (with 1, 8 or 16 there is no value)
#   1: an input is missing
#   2: a band is undetected, and its limit stands in
#   4: a little outside the training range, or an error is unusable
#   8: far outside the training range
#   16: not a galaxy, or not selected
#   32: z_phot filled a gap in the redshift column
#   64: the value does without a missing band

import math
import os
import re
import struct
import sys

#: For each argument of predict, its column, and its element if that is a vector.
COLUMNS = {
    "u": ("u", None),
    "g": ("g", None),
    "r": ("r", None),
    "i": ("i", None),
    "Z_B": ("Z_B", None),
}
#: The units that the arguments must have.
UNITS = {
    "u": "AB magnitudes",
    "g": "AB magnitudes",
    "r": "AB magnitudes",
    "i": "AB magnitudes",
}
#: The results, with their FITS types.
OUTPUTS = {
    "log_mstar": "E",
    "log_mstar_err": "E",
    "log_mstar_flag": "I",
}
_NAN = math.nan


def predict(
    *, u, g, r, i, Z_B
):
    """The results by name, NaN where there is no value.

    Takes numbers, with None for a null, or numpy arrays.
    """
    _maths = _maths_for(
        u, g, r, i, Z_B
    )
    sqrt = _maths.sqrt
    log10 = _maths.log10
    minimum = _maths.minimum
    maximum = _maths.maximum
    clamp = _maths.clamp
    select = _maths.select
    finite = _maths.finite
    u = _maths.number(u, "u")
    g = _maths.number(g, "g")
    r = _maths.number(r, "r")
    i = _maths.number(i, "i")
    Z_B = _maths.number(Z_B, "Z_B")

    # The photometry
    mag_u_in = select(finite(u), u, select(-u < -1e+39, 1000000.0, 0.0))
    mag_g_in = select(finite(g), g, select(-g < -1e+39, 1000000.0, 0.0))
    mag_r_in = select(finite(r), r, select(-r < -1e+39, 1000000.0, 0.0))
    mag_i_in = select(finite(i), i, select(-i < -1e+39, 1000000.0, 0.0))

    # Terms of log_mstar
    redshift_in = select(finite(Z_B), Z_B, 0.0)
    z_dm = clamp(redshift_in, 0.0001, 3.06)
    dm = (
        43.2289 + 5.0 * log10(z_dm * (1.0 + z_dm) / (1.0
            + z_dm * (0.22955 + z_dm * (0.10619
                + z_dm * (-0.042242 + z_dm * (0.0089173 + z_dm * (-0.0007851)))))))
    )
    u_mag = mag_u_in - dm + 0.845
    i_mag = mag_i_in - dm + 0.845
    g_r = mag_g_in - mag_r_in
    valley = minimum(0.55 + 2.8 * redshift_in, 1.26)
    red = 2.738 + 0.004 * u_mag + 0.811 * g_r - 0.334 * i_mag - 0.498 * redshift_in
    blue = 3.524 + 0.209 * u_mag + 0.114 * g_r - 0.493 * i_mag + 0.195 * redshift_in
    mass_fit = select(g_r > valley, red, blue) + 0.169

    # Terms of log_mstar_err
    own_error = maximum(select(g_r > valley, 0.28, 0.34), 0.0)
    mass_width = sqrt(own_error * own_error + 0.016900000000000002)

    # Tests of the inputs and the range
    detected_u = mag_u_in < 35.0
    detected_g = mag_g_in < 35.0
    detected_r = mag_r_in < 35.0
    detected_i = mag_i_in < 35.0
    has_redshift = (redshift_in > 0.0) & (redshift_in < 9.0)
    axis1 = -2.74 + 1.02 * (u_mag - i_mag)
    axis2 = -0.18 - 2.02 * (u_mag - i_mag) + 6.67 * g_r
    axis3 = -3.86 + 2.04 * (u_mag - i_mag) - 3.32 * g_r + 3.58 * redshift_in
    distance = axis1 * axis1 + axis2 * axis2 + axis3 * axis3
    mass_in_reach = (
        detected_u & detected_g & detected_r & detected_i & (mag_i_in <= 25.0)
        & (u_mag >= -28.17) & (u_mag <= -8.52) & (i_mag >= -29.35) & (i_mag <= -11.97)
        & (g_r >= -0.86) & (g_r <= 2.65) & (redshift_in <= 2.2) & (distance <= 51.4)
    )
    mass_complete = (
        (mag_u_in > 0.0) & (mag_g_in > 0.0) & (mag_r_in > 0.0) & (mag_i_in > 0.0)
        & has_redshift
    )
    mass_inside = (
        ((mag_i_in <= 24.0) & (u_mag >= -23.45) & (u_mag <= -12.36) & (i_mag >= -25.24)
          & (i_mag <= -15.87) & (g_r >= -0.27) & (g_r <= 2.4) & (redshift_in <= 2.0)
          & (distance <= 19.2)) | (select(mass_in_reach, 0.0, 1.0) > 0.0)
    )
    mass_bits = (
        select(mass_complete, select(mass_inside, 0.0, 4.0)
          + select(mass_in_reach, 0.0, 8.0), 1.0)
    )
    mass_usable = mass_complete & mass_in_reach

    return {
        "log_mstar": select(mass_usable, mass_fit, _NAN),
        "log_mstar_err": select(mass_usable, mass_width, _NAN),
        "log_mstar_flag": _maths.whole(mass_bits),
    }


class _Numbers:
    sqrt, log10, exp = math.sqrt, math.log10, math.exp
    minimum, maximum, whole = min, max, int

    def clamp(self, x, low, high):
        return min(max(x, low), high)

    def select(self, test, a, b):
        return a if test else b

    def finite(self, x):
        return abs(x) < 1e+39

    def number(self, x, _argument):
        return _NAN if x is None else float(x)


class _Arrays(_Numbers):
    def __init__(self, np):
        self.np = np
        self.sqrt, self.log10, self.exp = np.sqrt, np.log10, np.exp
        self.minimum, self.maximum = np.minimum, np.maximum
        self.clamp, self.select = np.clip, np.where

    def whole(self, x):
        return self.np.asarray(x).astype("int16")

    def number(self, x, argument):
        _check_unit(argument, str(getattr(x, "unit", None)), "convert it")
        return self.np.asarray(self.np.ma.asarray(x, dtype=float).filled(_NAN))


def _maths_for(*values):
    # Whoever passes an array has imported numpy already.
    np = sys.modules.get("numpy")
    single = (type(None), int, float, str, bytes)
    if np is None or all(isinstance(x, (*single, np.generic)) for x in values):
        return _Numbers()
    return _Arrays(np)


#: How tables write each unit, in lower case and without punctuation.
_SPELLINGS = {
    "AB magnitudes": (
        "(ab)?(mag(nitude)?s?)?(ab)?"
    ),
}


def _check_unit(argument, unit, remedy):
    letters = re.sub("[^a-z0-9]", "", unit.lower())
    if argument not in UNITS or letters in ("", "none", "unknown", "na"):
        return
    if not re.fullmatch(_SPELLINGS[UNITS[argument]], letters):
        column, wanted = COLUMNS[argument][0], UNITS[argument]
        raise ValueError(f"{column} is in {unit}, and must be in {wanted}: {remedy}.")


# The rest is the script: it copies a FITS file that holds one binary table, and
# appends the results.

_BLOCK = 2880
_SIZES = {"L": 1, "B": 1, "A": 1, "I": 2, "J": 4, "K": 8, "E": 4, "D": 8}
_SIZES.update({"C": 8, "M": 16, "X": 1 / 8})
_CODES = {"L": "c", "B": "B", "I": "h", "J": "i", "K": "q", "E": "f", "D": "d"}
#: Each keyword's value. Long text is in pieces, one for each card.
_PROVENANCE = {
    "ANNOTATE": ["galaxy-annotator 0.2.0"],
    "MFORMULA": ["paus-mass"],
    "MFORMID": ["9651a3654cae"],
    "MSTARH0": [67.77],
    "MSTAROM": [0.307],
    "MSTARIMF": ["kennicutt"],
    "MSTARSRC": ["the GALFORM mock of PAUS"],
    "MSTARZ": ["Z_B"],
    "ANNNOTES": [
        "paus-mass: Two parts are not the paper''s: the digits before the",
        " decimal point of its constants were inferred, and the line betw",
        "een red and blue was fitted to DESI and SCOTCH galaxies. It is f",
        "or CFHT MegaCam filters.; magnitude: u=u, g=g, r=r, i=i; redshif",
        "t: Z_B; no error columns: the error estimates do without them; f",
        "lag bit 1: an input is missing; flag bit 2: a band is undetected",
        ", and its limit stands in; flag bit 4: a little outside the trai",
        "ning range, or an error is unusable; flag bit 8: far outside the",
        " training range; flag bit 16: not a galaxy, or not selected; fla",
        "g bit 32: z_phot filled a gap in the redshift column; flag bit 6",
        "4: the value does without a missing band",
    ],
    "ANNCOLS": ["log_mstar,log_mstar_err,log_mstar_flag"],
}
_TEXT_INPUTS = []
_MEASURED = [
    "u", "g", "r", "i", "Z_B"
]


def _read_header(stream, start):
    """The cards of the next header, without END, and their values as text."""
    cards, values = [], {}
    while len(cards) < 100000:
        block = stream.read(_BLOCK)
        if len(block) < _BLOCK or not (cards or block.startswith(start)):
            break
        for card in re.findall(".{80}", block.decode("latin-1"), re.DOTALL):
            if card.rstrip() == "END":
                return cards, values
            cards.append(card)
            found = re.match(r"= +(?:'((?:[^']|'')*)'|([^/ ]+))", card[8:])
            if found:
                value = found[2] or found[1].replace("''", "'")
                values.setdefault(card[:8].strip(), value.rstrip())
    raise ValueError(
        "the input must be uncompressed FITS, with a binary table as its first "
        "extension."
    )


def _fields(header):
    """Each column's name, number, offset, type and count."""
    fields, offset = [], 0
    for n in range(1, int(header["TFIELDS"]) + 1):
        form = re.match(r" *(\d*)([LBAIJKEDCMX])", header[f"TFORM{n}"])
        if not form or int(header["PCOUNT"]):
            raise ValueError(
                "the table has a heap or variable-length columns: "
                "use annotator annotate."
            )
        name, count = header.get(f"TTYPE{n}", ""), int(form[1] or 1)
        if name.lower() in map(str.lower, OUTPUTS):
            raise ValueError(
                f"the table already has a column {name}: export with a --prefix."
            )
        fields.append((name, n, offset, form[2], count))
        offset += math.ceil(count * _SIZES[form[2]])
    if offset != int(header["NAXIS1"]):
        raise ValueError("the table is damaged: its columns do not add up to NAXIS1.")
    return fields


def _field(fields, name):
    found = [field for field in fields if field[0] == name]
    found = found or [field for field in fields if field[0].lower() == name.lower()]
    if len(found) != 1:
        raise ValueError(
            f"the table needs one column {name!r}, and has {len(found)}: "
            "export again, naming its columns with --mag or --flux."
        )
    return found[0]


def _reader(header, field, argument):
    """Where an argument lies in a row, and a function from the row's bytes to it."""
    name, n, offset, kind, count = field
    index = COLUMNS[argument][1]
    if kind == "A" and argument in _TEXT_INPUTS:
        place = slice(offset, offset + count)
        return offset, lambda row: row[place].split(b"\0")[0].decode("latin-1")
    fits = count == 1 if index is None else index < count
    if kind not in _CODES or argument in _TEXT_INPUTS or not fits:
        raise ValueError(f"column {name!r} has the wrong type or length.")
    unpack = struct.Struct(">" + _CODES[kind]).unpack_from
    offset += (index or 0) * _SIZES[kind]
    if kind == "L":
        return offset, lambda row: {b"T": True, b"F": False}.get(unpack(row, offset)[0])
    has_null = kind in "BIJK" and f"TNULL{n}" in header
    null = int(header[f"TNULL{n}"]) if has_null else None
    scale = float(header.get(f"TSCAL{n}", "1").replace("D", "E"))
    zero = float(header.get(f"TZERO{n}", "0").replace("D", "E"))
    if scale == 1 and zero.is_integer():
        scale, zero = 1, int(zero)  # keeps 64-bit integers exact

    def read(row):
        value = unpack(row, offset)[0]
        return None if value == null else value * scale + zero

    return offset, read


def _readers(header, check_units):
    """The function that reads each argument."""
    fields, readers, places = _fields(header), {}, {}
    remedy = "export again with its --zeropoint or, if that is wrong, --ignore-units"
    for argument, (name, _) in COLUMNS.items():
        field = _field(fields, name)
        places[argument], readers[argument] = _reader(header, field, argument)
        if check_units:
            _check_unit(argument, header.get(f"TUNIT{field[1]}", ""), remedy)
    if len({places[argument] for argument in _MEASURED}) < len(_MEASURED):
        raise ValueError(
            "one column would serve as two inputs: export again with other names."
        )
    return readers


def _cards(key, *pieces):
    """The cards for one value. Text in several pieces goes on in CONTINUE cards."""
    if not isinstance(pieces[0], str):
        return f"{key:8}= {pieces[0]!s:>20}".upper().ljust(80)
    texts = [*(f"'{piece}&'" for piece in pieces[:-1]), f"'{pieces[-1]:8}'"]
    lines = [f"{key:8}= {texts[0]}", *(f"CONTINUE  {text}" for text in texts[1:])]
    return "".join(line.ljust(80) for line in lines)


def _new_header(cards, header, added_width):
    count, width = int(header["TFIELDS"]), int(header["NAXIS1"])
    changed = {"NAXIS1": width + added_width, "TFIELDS": count + len(OUTPUTS)}
    if changed["TFIELDS"] > 999:
        raise ValueError("a FITS table holds 999 columns at most: drop some first.")
    new = []
    for card in cards:
        key = card[:8].strip()
        if key not in ("CHECKSUM", "DATASUM", "THEAP"):
            new.append(_cards(key, changed[key]) if key in changed else card)
    for n, (name, form) in enumerate(OUTPUTS.items(), count + 1):
        new += [_cards(f"TTYPE{n}", name), _cards(f"TFORM{n}", form)]
    if "LONGSTRN" not in header:
        new.append(_cards("LONGSTRN", "OGIP 1.0"))
    # The keywords of a table's second record end in 2, and so on.
    for suffix in ["", *map(str, range(2, 100))]:
        keys = {key[: 8 - len(suffix)] + suffix: key for key in _PROVENANCE}
        if header.keys().isdisjoint(keys):
            break
    new += [_cards(numbered, *_PROVENANCE[key]) for numbered, key in keys.items()]
    text = "".join(new) + "END"
    return (text + " " * (-len(text) % _BLOCK)).encode("latin-1")


def _annotate(source, target, check_units):
    if int(_read_header(source, b"SIMPLE  =")[1]["NAXIS"]):
        raise ValueError("the file starts with an image: use annotator annotate.")
    primary = source.tell()
    cards, header = _read_header(source, b"XTENSION= 'BINTABLE")
    readers = _readers(header, check_units)
    width, rows, start = int(header["NAXIS1"]), int(header["NAXIS2"]), source.tell()
    spare = source.seek(0, os.SEEK_END) - start - width * rows
    if not 0 <= spare < _BLOCK:
        fault = "is cut short" if spare < 0 else "holds more than one table"
        raise ValueError(f"the file {fault}.")
    added = struct.Struct(">" + "".join(_CODES[form] for form in OUTPUTS.values()))
    source.seek(0)
    target.write(source.read(primary) + _new_header(cards, header, added.size))
    source.seek(start)
    first, given = next(iter(OUTPUTS)), 0
    for _ in range(rows):
        row = source.read(width)
        results = predict(**{name: read(row) for name, read in readers.items()})
        given += not math.isnan(results[first])
        target.write(row + added.pack(*results.values()))
    target.write(bytes(-target.tell() % _BLOCK))
    return f"{given} of {rows} rows got a value of {first}"


def _main(words):
    paths = [word for word in words if word not in ("--overwrite", "--ignore-units")]
    if len(paths) != 2:
        raise ValueError("give IN.fits OUT.fits [--overwrite] [--ignore-units].")
    output = os.path.realpath(paths[1])
    if os.path.exists(output) and not (
        "--overwrite" in words and os.path.isfile(output)
    ):
        raise ValueError(f"{paths[1]} exists: add --overwrite to replace a file.")
    partial = f"{output}.{os.getpid()}.partial"
    try:
        with open(paths[0], "rb") as source, open(partial, "xb") as target:
            print(_annotate(source, target, "--ignore-units" not in words))
        os.replace(partial, output)
    except KeyError as error:
        raise ValueError(f"the file is damaged: a header lacks {error}.") from None
    finally:
        if os.path.exists(partial):
            os.remove(partial)


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except (OSError, ValueError) as error:
        print("error:", error, file=sys.stderr)
        sys.exit(2)
