"""Two built-in formulas as every export writes them, for people to read.

python -m annotator.formulas.gallery
"""

from pathlib import Path

from annotator.export.targets import export

FOLDER = Path(__file__).parent / "exports"
_TARGETS = {"py": "python", "c": "c", "sql": "sql", "tex": "latex"}
_OPTIONS: dict[str, dict[str, str]] = {"gaz-2slaq": {}, "paus-mass": {"redshift": "Z_B"}}
_SQL = {
    "gaz-2slaq": {"dialect": "tsql", "table": "PhotoObj"},
    "paus-mass": {"dialect": "adql", "table": "cfht.clens"},
}


def texts() -> dict[Path, str]:
    return {
        FOLDER / f"{name.replace('-', '_')}.{suffix}": export(
            name, target, **options, **(_SQL[name] if target == "sql" else {})
        )
        for name, options in _OPTIONS.items()
        for suffix, target in _TARGETS.items()
    }


def write() -> None:
    FOLDER.mkdir(exist_ok=True)
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write()
