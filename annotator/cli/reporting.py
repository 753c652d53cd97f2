"""Telling the user what a run read and did."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from annotator.cli.main import one_line

if TYPE_CHECKING:
    from annotator.options import Progress


def say(lines: Iterable[str], *, aside: bool = False) -> None:
    """Print lines to standard output or, `aside` from a command's result, to standard error."""
    for line in lines:
        print(one_line(line), file=sys.stderr if aside else sys.stdout)


def columns_read(lines: Iterable[str]) -> list[str]:
    return ["Columns read:", *(f"  {line}" for line in lines)]


def warn(warnings: Iterable[str]) -> None:
    say((f"warning: {text}" for text in warnings), aside=True)


def score_line(scores: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} {value:,.0f}" if name == "n" else f"{name} {value:.4g}" for name, value in scores.items()
    )


@contextmanager
def progress_bar(unit: str) -> Iterator["Progress"]:
    """A bar on standard error, drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would make forking the workers unsafe
    with tqdm(unit=f" {unit}", unit_scale=True, leave=False, delay=0.3) as bar:

        def advance(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done)

        yield advance
