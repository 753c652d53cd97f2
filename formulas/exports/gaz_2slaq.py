#!/usr/bin/env python3
"""Galaxy formulas that need only Python's standard library.

As a module:  from formula import predict
As a script:  python formula.py IN.fits OUT.fits [--overwrite] [--ignore-units]
"""
# Written by galaxy-annotator 0.2.0.
# Redshift formula gaz-2slaq (gaz, id 13435c55743c)
#   Caution: These are the paper's 20 terms with coefficients fitted anew: its printed
#       ones are unusable.
#   Population: Luminous red galaxies of the 2SLAQ survey: i < 20 and 0.4 < z < 0.7.
#   Limits: Select such galaxies first. Any galaxy with their colours and brightness is
#       given a redshift from 0.4 to 0.7. That the training magnitudes are dereddened
#       model magnitudes is inferred from the sample's colour cuts.
#   Credit: Terms: Hogan, Fairbairn & Seeburn (2015), arXiv:1412.5997. Data: 2SLAQ
#       (Cannon et al. 2006) with SDSS DR7 photometry, as split in rbrthogan/GAz.
#   Magnitudes: asinh AB magnitudes in u, g, r, i, z; dereddened; model
#   Valid range: 17.6 <= mag_i <= 20, -2.67 <= mag_u - mag_g <= 6.17, 0.64 <= mag_g -
#       mag_r <= 3.22, 0.49 <= mag_r - mag_i <= 1.58, -0.77 <= mag_i - mag_z <= 0.97,
#       18.1 <= mag_i <= 20, distance <= 22.9, 0.4 <= redshift <= 0.699
#   Held-out accuracy: n 3147, rms 0.0426, nmad 0.0232, bias 0.00252, outlier_fraction
#       0.000318, beyond_0.1 0.0305, mae 0.0318, coverage_68 0.68
# Reads
#   magnitude: u=modelMag_u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z
#   magnitude error: u=modelMagErr_u, g=modelMagErr_g, r=modelMagErr_r, i=modelMagErr_i,
#       z=modelMagErr_z
#   extinction: u=extinction_u, g=extinction_g, r=extinction_r, i=extinction_i,
#       z=extinction_z
#   condition: type
# Units
#   magnitude: AB magnitudes
#   magnitude error, extinction: magnitudes
# Gives
#   z_phot: photometric redshift
#   z_phot_err: 68% half-width of the redshift
#   z_phot_flag: redshift flag bits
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
    "modelMag_u": ("modelMag_u", None),
    "modelMag_g": ("modelMag_g", None),
    "modelMag_r": ("modelMag_r", None),
    "modelMag_i": ("modelMag_i", None),
    "modelMag_z": ("modelMag_z", None),
    "modelMagErr_u": ("modelMagErr_u", None),
    "modelMagErr_g": ("modelMagErr_g", None),
    "modelMagErr_r": ("modelMagErr_r", None),
    "modelMagErr_i": ("modelMagErr_i", None),
    "modelMagErr_z": ("modelMagErr_z", None),
    "extinction_u": ("extinction_u", None),
    "extinction_g": ("extinction_g", None),
    "extinction_r": ("extinction_r", None),
    "extinction_i": ("extinction_i", None),
    "extinction_z": ("extinction_z", None),
    "type": ("type", None),
}
#: The units that the arguments must have.
UNITS = {
    "modelMag_u": "AB magnitudes",
    "modelMag_g": "AB magnitudes",
    "modelMag_r": "AB magnitudes",
    "modelMag_i": "AB magnitudes",
    "modelMag_z": "AB magnitudes",
    "modelMagErr_u": "magnitudes",
    "modelMagErr_g": "magnitudes",
    "modelMagErr_r": "magnitudes",
    "modelMagErr_i": "magnitudes",
    "modelMagErr_z": "magnitudes",
    "extinction_u": "magnitudes",
    "extinction_g": "magnitudes",
    "extinction_r": "magnitudes",
    "extinction_i": "magnitudes",
    "extinction_z": "magnitudes",
}
#: The results, with their FITS types.
OUTPUTS = {
    "z_phot": "E",
    "z_phot_err": "E",
    "z_phot_flag": "I",
}
_NAN = math.nan


def predict(
    *, modelMag_u, modelMag_g, modelMag_r, modelMag_i, modelMag_z, modelMagErr_u,
    modelMagErr_g, modelMagErr_r, modelMagErr_i, modelMagErr_z, extinction_u,
    extinction_g, extinction_r, extinction_i, extinction_z, type
):
    """The results by name, NaN where there is no value.

    Takes numbers, with None for a null, or numpy arrays.
    """
    _maths = _maths_for(
        modelMag_u, modelMag_g, modelMag_r, modelMag_i, modelMag_z, modelMagErr_u,
        modelMagErr_g, modelMagErr_r, modelMagErr_i, modelMagErr_z, extinction_u,
        extinction_g, extinction_r, extinction_i, extinction_z, type
    )
    sqrt = _maths.sqrt
    exp = _maths.exp
    minimum = _maths.minimum
    maximum = _maths.maximum
    clamp = _maths.clamp
    select = _maths.select
    finite = _maths.finite
    modelMag_u = _maths.number(modelMag_u, "modelMag_u")
    modelMag_g = _maths.number(modelMag_g, "modelMag_g")
    modelMag_r = _maths.number(modelMag_r, "modelMag_r")
    modelMag_i = _maths.number(modelMag_i, "modelMag_i")
    modelMag_z = _maths.number(modelMag_z, "modelMag_z")
    modelMagErr_u = _maths.number(modelMagErr_u, "modelMagErr_u")
    modelMagErr_g = _maths.number(modelMagErr_g, "modelMagErr_g")
    modelMagErr_r = _maths.number(modelMagErr_r, "modelMagErr_r")
    modelMagErr_i = _maths.number(modelMagErr_i, "modelMagErr_i")
    modelMagErr_z = _maths.number(modelMagErr_z, "modelMagErr_z")
    extinction_u = _maths.number(extinction_u, "extinction_u")
    extinction_g = _maths.number(extinction_g, "extinction_g")
    extinction_r = _maths.number(extinction_r, "extinction_r")
    extinction_i = _maths.number(extinction_i, "extinction_i")
    extinction_z = _maths.number(extinction_z, "extinction_z")
    type = _maths.number(type, "type")

    # The photometry
    mag_u_in = (
        select(finite(modelMag_u), modelMag_u,
          select(-modelMag_u < -1e+39, 1000000.0, 0.0))
    )
    mag_err_u_in = select(finite(modelMagErr_u), modelMagErr_u, 0.0)
    has_err_u = mag_err_u_in > 1e-60
    extinction_u_in = select(finite(extinction_u), extinction_u, -99.0)
    dered_u = mag_u_in - extinction_u_in
    err_u = select(has_err_u, mag_err_u_in, 1.0)
    mag_g_in = (
        select(finite(modelMag_g), modelMag_g,
          select(-modelMag_g < -1e+39, 1000000.0, 0.0))
    )
    mag_err_g_in = select(finite(modelMagErr_g), modelMagErr_g, 0.0)
    has_err_g = mag_err_g_in > 1e-60
    extinction_g_in = select(finite(extinction_g), extinction_g, -99.0)
    dered_g = mag_g_in - extinction_g_in
    err_g = select(has_err_g, mag_err_g_in, 0.14)
    mag_r_in = (
        select(finite(modelMag_r), modelMag_r,
          select(-modelMag_r < -1e+39, 1000000.0, 0.0))
    )
    mag_err_r_in = select(finite(modelMagErr_r), modelMagErr_r, 0.0)
    has_err_r = mag_err_r_in > 1e-60
    extinction_r_in = select(finite(extinction_r), extinction_r, -99.0)
    dered_r = mag_r_in - extinction_r_in
    err_r = select(has_err_r, mag_err_r_in, 0.051)
    mag_i_in = (
        select(finite(modelMag_i), modelMag_i,
          select(-modelMag_i < -1e+39, 1000000.0, 0.0))
    )
    mag_err_i_in = select(finite(modelMagErr_i), modelMagErr_i, 0.0)
    has_err_i = mag_err_i_in > 1e-60
    extinction_i_in = select(finite(extinction_i), extinction_i, -99.0)
    dered_i = mag_i_in - extinction_i_in
    err_i = select(has_err_i, mag_err_i_in, 0.034)
    mag_z_in = (
        select(finite(modelMag_z), modelMag_z,
          select(-modelMag_z < -1e+39, 1000000.0, 0.0))
    )
    mag_err_z_in = select(finite(modelMagErr_z), modelMagErr_z, 0.0)
    has_err_z = mag_err_z_in > 1e-60
    extinction_z_in = select(finite(extinction_z), extinction_z, -99.0)
    dered_z = mag_z_in - extinction_z_in
    err_z = select(has_err_z, mag_err_z_in, 0.086)

    # Terms of z_phot
    m_i_raw = dered_i - 19.5
    m_i = clamp(m_i_raw, -1.9, 0.5)
    c_u_g_raw = dered_u - dered_g - 1.6
    c_u_g = clamp(c_u_g_raw, -4.27, 4.57)
    c_g_r_raw = dered_g - dered_r - 1.6
    c_g_r = clamp(c_g_r_raw, -0.96, 1.62)
    c_r_i_raw = dered_r - dered_i - 0.9
    c_r_i = clamp(c_r_i_raw, -0.41, 0.68)
    c_i_z_raw = dered_i - dered_z - 0.4
    c_i_z = clamp(c_i_z_raw, -1.17, 0.57)
    x_i = (m_i + 19.5) / 20.0
    x_r = x_i + (c_r_i + 0.9) / 20.0
    x_g = x_r + (c_g_r + 1.6) / 20.0
    x_u = x_g + (c_u_g + 1.6) / 20.0
    x_z = x_i - (c_i_z + 0.4) / 20.0
    z_fit_raw = (
        -48.7105 + 0.79505 * x_u - 35.5919 * x_g + 434.77641 * x_r - 129.74934 * x_z
        + 41.43595 * x_g * x_r - 584.97272 * x_r * x_r - 404.95683 * x_g * x_g * x_g
        + 1419.27482 * x_g * x_g * x_i - 1652.53432 * x_g * x_i * x_i
        + 88.269 * x_r * x_r * x_i + 430.24773 * x_r * x_r * x_z
        + 604.35677 * x_i * x_i * x_i - 4.0881 * x_u * x_i * x_z * x_z
        - 331.54201 * x_r * x_z * x_z * x_z + 163.83914 * x_z * x_z * x_z * x_z
        - 0.26449 * x_u * x_u * x_u * x_r * x_z + 1.59551 * x_u * x_u * x_g * x_z * x_z
        - 3.67213 * x_g * x_g * x_g * x_r * x_z + 13.5199 * x_i * x_z * x_z * x_z * x_z
    )
    z_fit = clamp(z_fit_raw, 0.4, 0.699)

    # Terms of z_phot_err
    depth = dered_i - 20.0
    axis1 = 0.18 + 2.76 * m_i
    axis2 = -0.14 + 0.5 * m_i + 0.82 * c_u_g
    axis3 = -0.11 + 0.25 * m_i + 0.03 * c_u_g + 4.14 * c_g_r
    axis4 = -0.22 - 0.47 * m_i + 0.05 * c_u_g - 0.56 * c_g_r + 7.4 * c_r_i
    axis5 = -0.21 + 0.01 * m_i - 0.03 * c_u_g - 0.43 * c_g_r - 0.9 * c_r_i + 8.0 * c_i_z
    distance = (
        axis1 * axis1 + axis2 * axis2 + axis3 * axis3 + axis4 * axis4 + axis5 * axis5
    )
    cue7 = abs(m_i)
    cue8 = abs(c_u_g)
    cue9 = abs(c_g_r)
    cue10 = abs(c_r_i)
    cue11 = abs(c_i_z)
    noise_u = 0.0065 * minimum(err_u, 1.0)
    noise_g = 0.049 * minimum(err_g, 1.0)
    noise_r = 0.33 * minimum(err_r, 1.0)
    noise_i = 0.24 * minimum(err_i, 1.0)
    noise_z = 0.028 * minimum(err_z, 1.0)
    log_gain = (
        clamp(-2.171 + 0.21 * m_i + 4.254 * z_fit - 0.045 * c_u_g - 0.39 * c_g_r
          - 1.47 * c_r_i - 0.6 * c_i_z - 0.1 * cue7 - 0.01 * cue8 + 0.08 * cue9
          - 0.03 * cue10 + 0.17 * cue11, -0.8, 2.2)
    )
    z_width = (
        exp(log_gain) * sqrt(0.00094
          + (noise_u * noise_u + noise_g * noise_g + noise_r * noise_r
            + noise_i * noise_i + noise_z * noise_z)) * (1.0
          + 1.2 * (maximum(depth, 0.0) + 0.3 * maximum(sqrt(distance) - 4.79, 0.0)))
    )

    # Tests of the inputs and the range
    detected_u = mag_u_in < 35.0
    detected_g = mag_g_in < 35.0
    detected_r = mag_r_in < 35.0
    detected_i = mag_i_in < 35.0
    detected_z = mag_z_in < 35.0
    is_galaxy = finite(type) & (type == 3.0)
    z_in_reach = (
        detected_u & detected_g & detected_r & detected_i & detected_z
        & (m_i_raw >= -2.14) & (m_i_raw <= 1.0) & (c_u_g_raw >= -5.12)
        & (c_u_g_raw <= 6.35) & (c_g_r_raw >= -1.43) & (c_g_r_raw <= 1.86)
        & (c_r_i_raw >= -0.56) & (c_r_i_raw <= 0.77) & (c_i_z_raw >= -1.33)
        & (c_i_z_raw <= 0.82) & (distance <= 57.2)
    )
    z_complete = (
        (mag_u_in > 0.0) & (extinction_u_in > -1.0) & (extinction_u_in < 90.0)
        & (mag_g_in > 0.0) & (extinction_g_in > -1.0) & (extinction_g_in < 90.0)
        & (mag_r_in > 0.0) & (extinction_r_in > -1.0) & (extinction_r_in < 90.0)
        & (mag_i_in > 0.0) & (extinction_i_in > -1.0) & (extinction_i_in < 90.0)
        & (mag_z_in > 0.0) & (extinction_z_in > -1.0) & (extinction_z_in < 90.0)
    )
    z_inside = (
        (has_err_u & has_err_g & has_err_r & has_err_i & has_err_z & (m_i_raw >= -1.9)
          & (m_i_raw <= 0.5) & (c_u_g_raw >= -4.27) & (c_u_g_raw <= 4.57)
          & (c_g_r_raw >= -0.96) & (c_g_r_raw <= 1.62) & (c_r_i_raw >= -0.41)
          & (c_r_i_raw <= 0.68) & (c_i_z_raw >= -1.17) & (c_i_z_raw <= 0.57)
          & (depth >= -1.9) & (depth <= 0.0) & (distance <= 22.9) & (z_fit_raw >= 0.4)
          & (z_fit_raw <= 0.699)) | (select(z_in_reach, 0.0, 1.0) > 0.0)
    )
    z_bits = (
        select(is_galaxy, select(z_complete, select(z_inside, 0.0, 4.0)
            + select(z_in_reach, 0.0, 8.0), 1.0), 16.0)
    )
    z_usable = z_complete & z_in_reach & is_galaxy

    return {
        "z_phot": select(z_usable, z_fit, _NAN),
        "z_phot_err": select(z_usable, z_width, _NAN),
        "z_phot_flag": _maths.whole(z_bits),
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
    "magnitudes": (
        "(ab|vega)?(mag(nitude)?s?)?(ab|vega)?"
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
    "ZFORMULA": ["gaz-2slaq"],
    "ZFORMID": ["13435c55743c"],
    "ANNNOTES": [
        "gaz-2slaq: These are the paper''s 20 terms with coefficients fit",
        "ted anew: its printed ones are unusable.; magnitude: u=modelMag_",
        "u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z; magni",
        "tude error: u=modelMagErr_u, g=modelMagErr_g, r=modelMagErr_r, i",
        "=modelMagErr_i, z=modelMagErr_z; extinction: u=extinction_u, g=e",
        "xtinction_g, r=extinction_r, i=extinction_i, z=extinction_z; con",
        "dition: type; flag bit 1: an input is missing; flag bit 2: a ban",
        "d is undetected, and its limit stands in; flag bit 4: a little o",
        "utside the training range, or an error is unusable; flag bit 8: ",
        "far outside the training range; flag bit 16: not a galaxy, or no",
        "t selected; flag bit 32: z_phot filled a gap in the redshift col",
        "umn; flag bit 64: the value does without a missing band",
    ],
    "ANNCOLS": ["z_phot,z_phot_err,z_phot_flag"],
}
_TEXT_INPUTS = []
_MEASURED = [
    "modelMag_u", "modelMag_g", "modelMag_r", "modelMag_i", "modelMag_z",
    "modelMagErr_u", "modelMagErr_g", "modelMagErr_r", "modelMagErr_i", "modelMagErr_z",
    "extinction_u", "extinction_g", "extinction_r", "extinction_i", "extinction_z"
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
