"""Laying out generated text: templates, and long lines broken where a person would break them."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

WIDTH = 100
#: What a break costs where there is no operator or comma, beside one for each level of brackets.
_AWKWARD = 1000
_TOKENS = re.compile(r"[() ]|\bCASE\b|\bEND\b")
_OPERATOR = re.compile(r" (?:[-+&|?:]|AND|OR|THEN|ELSE) ")
# Lone surrogates occur in no valid text, so they can stand in for white space until the layout is done.
_SPACES = [code for code in range(0x100) if chr(code).isspace()]
_HIDDEN = {code: 0xD800 + code for code in _SPACES} | {0x2028: 0xD928, 0x2029: 0xD929}
_SHOWN = {hidden: code for code, hidden in _HIDDEN.items()}


def verbatim(text: str) -> str:
    """A user's name or string, shielded from line breaking and indentation until `fill_template` ends."""
    return text.translate(_HIDDEN)


def broken(code: str, indent: int = 4, width: int = WIDTH) -> str:
    """One line of code as several, broken at the least nested spaces, and indented by their depth."""
    spaces, depth = [], 0
    for token in _TOKENS.finditer(code):
        if token[0] != " ":
            depth += 1 if token[0] in ("(", "CASE") else -1
        elif code[token.start() - 1] == "," or _OPERATOR.match(code, token.start()):
            spaces.append((token.start(), depth))
        else:
            spaces.append((token.start(), depth + _AWKWARD))
    lines, start, first, margin = [], 0, 0, ""
    while len(code) - start > (room := width - indent - len(margin)) and first < len(spaces):
        last = first
        while last + 1 < len(spaces) and spaces[last + 1][0] - start <= room:
            last += 1
        # A break that leaves the line nearly empty is a last resort.
        best = min(
            range(last, first - 1, -1), key=lambda n: spaces[n][1] + 50 * (spaces[n][0] - start < room // 4)
        )
        place, cost = spaces[best]
        lines.append(margin + code[start:place])
        start, first, margin = place + 1, best + 1, "  " * min(cost % _AWKWARD, 8)
    return ("\n" + " " * indent).join([*lines, margin + code[start:]])


def packed(code: str) -> str:
    """Code that is too long for anyone to read, in few characters; shorter code is `broken` as usual."""
    if len(code) < 5000:
        return broken(code, 6)
    lines = broken(code.replace(" * ", "*").replace(" / ", "/"), 0, 1000).splitlines()
    return "\n".join(line.strip().replace(" + ", "+").replace(" - ", "-") for line in lines)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: (files("annotator.templates") / name).read_text("utf-8")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"broken": broken, "packed": packed}
    return environment


def fill_template(template: str, /, **values: Any) -> str:
    return _environment().get_template(f"{template}.jinja").render(values).translate(_SHOWN)
