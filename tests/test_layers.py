"""The order of the packages."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
ORDER = """errors arrays output options
formula science tables link engine catalogue training export analysis rail cli __main__""".split()  # noqa: SIM905


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{item.name}" for item in node.names)
        elif isinstance(node, ast.Import):
            yield from (item.name for item in node.names)


def test_each_package_imports_only_those_before_it():
    upward = []
    for path in (ROOT / "annotator").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imported(path) if own != "__init__" else ():
            top, other, *_ = *name.split("."), ""
            if top == "annotator" and other != "__version__" and other not in ORDER[: ORDER.index(own) + 1]:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upward == []


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.relative_to(ROOT).parts[:-1]) for path in (ROOT / "annotator").rglob("*.py")}
    assert set(listed) == found | {"annotator.formulas", "annotator.templates"}
