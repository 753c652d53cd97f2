"""TOPCAT's FITS-plus, whose primary HDU is a VOTable that describes the columns of the tables after it."""

from typing import Any

from annotator.tables.fits.cards import padding, with_values
from annotator.tables.fits.checksum import sealed, word_sum
from annotator.tables.fits.layout import Layout
from annotator.tables.fits.reading import FitsTable
from annotator.tables.fits.source import Stream
from annotator.tables.table import Additions

_MAX_BYTES = 64 << 20


def is_fits_plus(table: FitsTable) -> bool:
    header = table.primary.header
    is_text = (header.get("BITPIX"), header.get("NAXIS")) == (8, 1)
    return header.get("VOTMETA") is True and is_text and table.primary.size <= _MAX_BYTES


def updated_primary(stream: Stream, table: FitsTable, additions: Additions, layout: Layout) -> bytes:
    """Read the primary HDU and return the output's. One that does not describe the input stays as it is."""
    from xml.dom.minidom import parseString
    from xml.parsers.expat import ExpatError

    original = stream.read(table.primary.end)
    try:
        document = parseString(original[table.primary.data_start : table.primary.data_end].rstrip(b"\0"))
        described = document.getElementsByTagNameNS("*", "TABLE")[table.hdu.number - 1]
    except (ExpatError, LookupError, ValueError, RecursionError):
        return original
    fields = described.getElementsByTagNameNS("*", "FIELD")
    # STIL packs the columns past the 999th into one, and lists them all here.
    if len(fields) != table.hdu.header.count("XT_NCOL", len(table.fields)):
        return original
    wanted = [fields[field.number - 1] for field in layout.kept]
    for new, (name, description) in zip(layout.added, additions.descriptions.items(), strict=True):
        wanted.append(_field(fields[0], name, "float" if new.code == "E" else "short", description))
    _replace_fields(described, fields, wanted)
    data = document.toxml(encoding="UTF-8")
    cards = with_values(table.primary.header.cards, {"NAXIS1": len(data)})
    return sealed(cards, word_sum(data)) + data + bytes(padding(len(data)))


def _field(model: Any, name: str, datatype: str, description: str) -> Any:
    document = model.ownerDocument
    field = document.createElement(model.tagName)
    field.setAttribute("datatype", datatype)
    field.setAttribute("name", name)
    text = field.appendChild(document.createElement(model.tagName.replace("FIELD", "DESCRIPTION")))
    text.appendChild(document.createTextNode(description))
    return field


def _replace_fields(table: Any, old: list[Any], new: list[Any]) -> None:
    document = table.ownerDocument
    place = table.insertBefore(document.createTextNode(""), old[-1].nextSibling)
    for field in old:
        before = field.previousSibling
        if before is not None and before.nodeType == before.TEXT_NODE and before.data.isspace():
            before.parentNode.removeChild(before)
        field.parentNode.removeChild(field)
    for field in new:
        table.insertBefore(document.createTextNode("\n"), place)
        table.insertBefore(field, place)
    gone = {field.getAttribute("ID") for field in old} - {field.getAttribute("ID") for field in new}
    for reference in document.getElementsByTagNameNS("*", "FIELDref"):
        if reference.getAttribute("ref") in gone:
            reference.parentNode.removeChild(reference)
