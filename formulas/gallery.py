"""Built-in formulas as the exports write them, for people to read.

python -m annotator.formulas.gallery
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotator.export.targets import export
from annotator.formula.file import built_in_names

FOLDER = Path(__file__).parent / "exports"
_TARGETS = {"py": "python", "c": "c", "sql": "sql", "tex": "latex"}
_IN_EVERY_LANGUAGE: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gaz-2slaq": ({}, {"dialect": "tsql", "table": "PhotoObj"}),
    "paus-mass": ({"redshift": "Z_B"}, {"dialect": "adql", "table": "cfht.clens"}),
}


def _examples() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each file's formula, suffix and options."""
    for name, (options, of_sql) in _IN_EVERY_LANGUAGE.items():
        yield from ((name, suffix, options | (of_sql if suffix == "sql" else {})) for suffix in _TARGETS)
    yield from ((name, "tex", {}) for name in built_in_names() if name.endswith("-paper"))
    yield "sdss-z-paper", "sql", {"plain": True, "dialect": "tsql", "table": "PhotoObj"}
    yield "sdss-z-paper", "c", {"plain": True}


def texts() -> dict[Path, str]:
    return {
        FOLDER / f"{name.replace('-', '_')}.{suffix}": export(name, _TARGETS[suffix], **options)
        for name, suffix, options in _examples()
    }


def write() -> None:
    FOLDER.mkdir(exist_ok=True)
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write()
