"""The `annotator` command."""

import argparse
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from annotator import __version__
from annotator.errors import InputError

#: Each command's module, named like it, has `add_arguments(parser)` and `run(arguments)`.
COMMANDS = {
    "demo": "try everything on a mock survey, with no download",
    "train": "learn a formula for redshift, stellar mass or another property",
    "annotate": "add redshifts and masses to catalogues",
    "export": "write formulas as Python, C, SQL, LaTeX or TOPCAT commands",
    "evaluate": "score formulas or estimates against known values",
    "show": "describe a formula or survey, or list the built-in ones",
    "compare": "compare methods of estimating mass on one split",
    "mock": "make a mock survey with known truth",
    "nz": "estimate n(z) in tomographic bins",
    "mass-function": "estimate the stellar mass function by 1/Vmax",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: object) -> None:
        super().__init__(**settings, allow_abbrev=False)  # type: ignore[arg-type]

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help).")


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="annotator", description="Closed formulas for galaxy redshift and stellar mass.")
    parser.add_argument("--version", action="version", version=f"galaxy-annotator {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if list(words[:1]) == [name]:
            module = import_module(f"annotator.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def run(words: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        arguments = _parser(words).parse_args(words)
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141
    except (InputError, OSError) as error:
        with contextlib.suppress(OSError):
            print(f"error: {one_line(str(error))}", file=sys.stderr)
        return 2
    except MemoryError:
        print("error: out of memory: read fewer columns with --keep, or run fewer --jobs.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def one_line(text: str) -> str:
    """Text from a file or a library, without line breaks or a terminal's control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def main() -> NoReturn:
    # A scheduler's or a terminal's request to stop cleans up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with >&-
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    # Imports and formulas make many objects and little garbage. Searching them takes much of a short run.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:] or ["--help"])
    gc.freeze()
    sys.exit(status)
