#!/usr/bin/env python3
"""Galaxy formulas that need only Python's standard library.

As a module:  from formula import predict
As a script:  python formula.py IN.fits OUT.fits [--overwrite]
"""
# Written by galaxy-annotator 0.1.0.
# Mass formula paus-mass (linear, id 801ab482868b)
#   Caution: Two parts are not the paper's: the digits before the decimal point of its constants
#       were inferred, and the line between red and blue was fitted to DESI and SCOTCH galaxies. It
#       is for CFHT MegaCam filters.
#   Population: A GALFORM mock of PAUS with observational errors: i < 24 and z < 2.
#   Limits: It comes from a simulation. The error is the paper's scatter on its mock. The range is
#       that of SDSS and SCOTCH galaxies. The paper's masses, in solar masses / h, are converted.
#   Credit: Kumar et al. (2025), arXiv:2512.13389, section 4.4.
#   Magnitudes: ordinary AB magnitudes in u, g, r, i; as in the training table
#   Masses: log10 solar masses; H0 67.77, Omega_m 0.307, IMF kennicutt; trained on the GALFORM mock
#       of PAUS
#   Valid range: mag_i <= 24, -24.295 <= mag_u + aperture - dm <= -13.205, -26.085 <= mag_i +
#       aperture - dm <= -16.715, -0.27 <= mag_g - mag_r <= 2.4, redshift <= 2, distance <= 19.2
#   Held-out accuracy: n 7980, rms 0.264, nmad 0.0889, bias -0.219, outlier_fraction 0.24,
#       beyond_0.1 0.915, mae 0.238, coverage_68 0.77
# Reads
#   magnitude: u=u, g=g, r=r, i=i
#   redshift: Z_B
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
    "u": ('u', None),
    "g": ('g', None),
    "r": ('r', None),
    "i": ('i', None),
    "Z_B": ('Z_B', None),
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
    """The results by name, NaN where there is no value. Takes numbers (None is null) or numpy arrays."""
    _maths = _maths_for(
        u, g, r, i, Z_B
    )
    sqrt, log10, exp, minimum, maximum, clamp, select, finite = _maths.functions
    u = _maths.number(u)
    g = _maths.number(g)
    r = _maths.number(r)
    i = _maths.number(i)
    Z_B = _maths.number(Z_B)

    mag_u_in = select(finite(u), u, 0.0)
    detected_u = mag_u_in < 35.0
    mag_g_in = select(finite(g), g, 0.0)
    detected_g = mag_g_in < 35.0
    mag_r_in = select(finite(r), r, 0.0)
    detected_r = mag_r_in < 35.0
    mag_i_in = select(finite(i), i, 0.0)
    detected_i = mag_i_in < 35.0
    redshift_in = select(finite(Z_B), Z_B, 0.0)
    has_redshift = redshift_in > 0.0
    z_dm = clamp(redshift_in, 0.0001, 3.06)
    dm = (
        43.2289 + 5.0 * log10(z_dm * (1.0 + z_dm) / (1.0
            + z_dm * (0.22955 + z_dm * (0.10619
                + z_dm * (-0.042242 + z_dm * (0.0089173 + z_dm * (-0.0007851)))))))
    )
    u_mag = mag_u_in - dm + 0.845
    i_mag = mag_i_in - dm + 0.845
    g_r = mag_g_in - mag_r_in
    axis1 = -2.74 + 1.02 * (u_mag - i_mag)
    axis2 = -0.18 - 2.02 * (u_mag - i_mag) + 6.67 * g_r
    axis3 = -3.86 + 2.04 * (u_mag - i_mag) - 3.32 * g_r + 3.58 * redshift_in
    distance = axis1 * axis1 + axis2 * axis2 + axis3 * axis3
    valley = minimum(0.55 + 2.8 * redshift_in, 1.26)
    red = 2.738 + 0.004 * u_mag + 0.811 * g_r - 0.334 * i_mag - 0.498 * redshift_in
    blue = 3.524 + 0.209 * u_mag + 0.114 * g_r - 0.493 * i_mag + 0.195 * redshift_in
    mass_fit = select(g_r > valley, red, blue) + 0.169
    mass_width = select(g_r > valley, 0.28, 0.34)
    mass_in_reach = (
        detected_u & detected_g & detected_r & detected_i & (mag_i_in <= 25.0) & (u_mag >= -28.17)
        & (u_mag <= -8.52) & (i_mag >= -29.35) & (i_mag <= -11.97) & (g_r >= -0.86) & (g_r <= 2.65)
        & (redshift_in <= 2.2) & (distance <= 51.4)
    )
    mass_complete = (
        (mag_u_in > 0.0) & (mag_g_in > 0.0) & (mag_r_in > 0.0) & (mag_i_in > 0.0) & has_redshift
    )
    mass_inside = (
        ((mag_i_in <= 24.0) & (u_mag >= -23.45) & (u_mag <= -12.36) & (i_mag >= -25.24)
          & (i_mag <= -15.87) & (g_r >= -0.27) & (g_r <= 2.4) & (redshift_in <= 2.0)
          & (distance <= 19.2)) | (select(mass_in_reach, 0.0, 1.0) > 0.0)
    )
    mass_bits = (
        select(mass_complete, select(mass_inside, 0.0, 4.0) + select(mass_in_reach, 0.0, 8.0), 1.0)
    )
    mass_usable = mass_complete & mass_in_reach
    return {
        "log_mstar": select(mass_usable, mass_fit, _NAN),
        "log_mstar_err": select(mass_usable, mass_width, _NAN),
        "log_mstar_flag": _maths.whole(mass_bits),
    }


class _Numbers:
    whole = int
    functions = (
        math.sqrt, math.log10, math.exp, min, max,
        lambda x, low, high: low if x < low else high if x > high else x,
        lambda test, a, b: a if test else b,
        lambda x: abs(x) < 1e+39,
    )

    @staticmethod
    def number(x):
        return _NAN if x is None else float(x)


class _Arrays:
    def __init__(self, np):
        self.np = np
        self.functions = (
            np.sqrt, np.log10, np.exp, np.minimum, np.maximum, np.clip, np.where, _Numbers.functions[-1]
        )

    def whole(self, x):
        return self.np.asarray(x).astype("int16")

    def number(self, x):
        return self.np.asarray(self.np.ma.asarray(x, dtype=float).filled(_NAN))


def _maths_for(*values):
    # Whoever passes an array has imported numpy already.
    np = sys.modules.get("numpy")
    if np is None or all(x is None or isinstance(x, (int, float, str, bytes, np.generic)) for x in values):
        return _Numbers
    return _Arrays(np)


# The rest is the script: it copies a FITS file that holds one binary table, and appends the results.

_BLOCK = 2880
_SIZES = {"L": 1, "B": 1, "A": 1, "I": 2, "J": 4, "K": 8, "E": 4, "D": 8, "C": 8, "M": 16, "X": 1 / 8}
_CODES = {"L": "c", "B": "B", "I": "h", "J": "i", "K": "q", "E": "f", "D": "d"}
_PROVENANCE = {'ANNOTATE': 'galaxy-annotator 0.1.0', 'MFORMULA': 'paus-mass', 'MFORMID': '801ab482868b',
    'MSTARH0': 67.77, 'MSTAROM': 0.307, 'MSTARIMF': 'kennicutt',
    'MSTARSRC': 'the GALFORM mock of PAUS', 'MSTARZ': 'Z_B',
    'ANNNOTES': "paus-mass: Two parts are not the paper''s: the digits before the ...",
    'ANNCOLS': 'log_mstar,log_mstar_err,log_mstar_flag'}
_TEXT_INPUTS = []
_MEASURED = ['u', 'g', 'r', 'i', 'Z_B']


def _read_header(stream, start):
    """The cards of the next header, without END, and their values as text."""
    cards, values = [], {}
    while len(cards) < 100000:
        block = stream.read(_BLOCK)
        if len(block) < _BLOCK or not (cards or block.startswith(start)):
            break
        for card in re.findall(".{80}", block.decode("latin-1"), re.S):
            if card.rstrip() == "END":
                return cards, values
            cards.append(card)
            found = re.match(r"= +(?:'((?:[^']|'')*)'|([^/ ]+))", card[8:])
            if found:
                values.setdefault(card[:8].strip(), (found[2] or found[1].replace("''", "'")).rstrip())
    raise ValueError("the input must be uncompressed FITS, with a binary table as its first extension.")


def _fields(header):
    """Each column's name, number, offset, type and count."""
    fields, offset = [], 0
    for n in range(1, int(header["TFIELDS"]) + 1):
        form = re.match(r" *(\d*)([LBAIJKEDCMX])", header["TFORM%d" % n])
        if not form or int(header["PCOUNT"]):
            raise ValueError("the table has a heap or variable-length columns: use annotator annotate.")
        count = int(form[1] or 1)
        fields.append((header.get("TTYPE%d" % n, ""), n, offset, form[2], count))
        offset += math.ceil(count * _SIZES[form[2]])
    if offset != int(header["NAXIS1"]):
        raise ValueError("the table is damaged: its columns do not add up to NAXIS1.")
    for field in fields:
        if field[0].lower() in map(str.lower, OUTPUTS):
            raise ValueError("the table already has a column %s: export with a --prefix." % field[0])
    return fields


def _reader(header, fields, argument):
    """A function from a row's bytes to the value of one argument."""
    name, index = COLUMNS[argument]
    found = [f for f in fields if f[0] == name] or [f for f in fields if f[0].lower() == name.lower()]
    if len(found) != 1:
        raise ValueError(
            "the table needs one column %r, and has %d: export again, naming its columns with --mag or --flux."
            % (name, len(found))
        )
    _, n, offset, kind, count = found[0]
    if kind == "A" and argument in _TEXT_INPUTS:
        return offset, lambda row: row[offset : offset + count].split(b"\0")[0].decode("latin-1")
    if kind not in _CODES or argument in _TEXT_INPUTS or (count != 1 if index is None else index >= count):
        raise ValueError("column %r has the wrong type or length, %s." % (name, header["TFORM%d" % n]))
    unpack = struct.Struct(">" + _CODES[kind]).unpack_from
    offset += (index or 0) * _SIZES[kind]
    if kind == "L":
        return offset, lambda row: {b"T": True, b"F": False}.get(unpack(row, offset)[0])
    null = int(header["TNULL%d" % n]) if kind in "BIJK" and "TNULL%d" % n in header else None
    scale = float(header.get("TSCAL%d" % n, "1").replace("D", "E"))
    zero = float(header.get("TZERO%d" % n, "0").replace("D", "E"))
    if scale == 1 and zero.is_integer():
        scale, zero = 1, int(zero)  # keeps 64-bit integers exact

    def read(row):
        value = unpack(row, offset)[0]
        return None if value == null else value * scale + zero

    return offset, read


def _new_header(cards, header, added_width):
    def card(key, value):
        return ("%-8s= " % key + ("'%-8s'" % value if isinstance(value, str) else "%20s" % value)).ljust(80)

    count = int(header["TFIELDS"])
    changed = {"NAXIS1": int(header["NAXIS1"]) + added_width, "TFIELDS": count + len(OUTPUTS)}
    if changed["TFIELDS"] > 999:
        raise ValueError("a FITS table holds 999 columns at most: drop some first.")
    stale = {"CHECKSUM", "DATASUM", "THEAP"}
    keyed = [(text[:8].strip(), text) for text in cards]
    cards = [card(key, changed[key]) if key in changed else text for key, text in keyed if key not in stale]
    for n, (name, form) in enumerate(OUTPUTS.items(), count + 1):
        cards += [card("TTYPE%d" % n, name), card("TFORM%d" % n, form)]
    # The keywords of a table's second record end in 2, and so on.
    for suffix in ["", *map(str, range(2, 100))]:
        record = {key[: 8 - len(suffix)] + suffix: value for key, value in _PROVENANCE.items()}
        if header.keys().isdisjoint(record):
            break
    text = "".join(cards + [card(*item) for item in record.items()]) + "END"
    return (text + " " * (-len(text) % _BLOCK)).encode("latin-1")


def _annotate(source, target):
    if int(_read_header(source, b"SIMPLE  =")[1]["NAXIS"]):
        raise ValueError("the file starts with an image: use annotator annotate.")
    primary = source.tell()
    cards, header = _read_header(source, b"XTENSION= 'BINTABLE")
    fields, width, rows = _fields(header), int(header["NAXIS1"]), int(header["NAXIS2"])
    places, readers = zip(*(_reader(header, fields, name) for name in COLUMNS))
    if len({place for name, place in zip(COLUMNS, places) if name in _MEASURED}) < len(_MEASURED):
        raise ValueError("one column of the table would serve as two inputs: export with other names.")
    start = source.tell()
    spare = source.seek(0, os.SEEK_END) - start - width * rows
    if not 0 <= spare < _BLOCK:
        raise ValueError("the file is cut short." if spare < 0 else "the file holds more than one table.")
    added = struct.Struct(">" + "".join(_CODES[form] for form in OUTPUTS.values()))
    source.seek(0)
    target.write(source.read(primary) + _new_header(cards, header, added.size))
    source.seek(start)
    given = 0
    for _ in range(rows):
        row = source.read(width)
        results = list(predict(**{name: read(row) for name, read in zip(COLUMNS, readers)}).values())
        given += results[0] == results[0]
        target.write(row + added.pack(*results))
    target.write(bytes(-target.tell() % _BLOCK))
    return "%d of %d rows got a value of %s" % (given, rows, next(iter(OUTPUTS)))


def _main(words):
    paths = [word for word in words if word != "--overwrite"]
    if len(paths) != 2:
        raise ValueError("give the arguments IN.fits OUT.fits [--overwrite].")
    output = os.path.realpath(paths[1])
    if os.path.exists(output) and not ("--overwrite" in words and os.path.isfile(output)):
        raise ValueError("%s exists: add --overwrite to replace a file." % paths[1])
    partial = "%s.%d.partial" % (output, os.getpid())
    try:
        with open(paths[0], "rb") as source, open(partial, "xb") as target:
            print(_annotate(source, target))
        os.replace(partial, output)
    except KeyError as error:
        raise ValueError("the file is damaged: a header lacks %s." % error) from None
    finally:
        if os.path.exists(partial):
            os.remove(partial)


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except (OSError, ValueError) as error:
        print("error:", error, file=sys.stderr)
        sys.exit(2)
