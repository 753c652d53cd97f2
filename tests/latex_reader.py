"""Reads exported LaTeX as a person would, from the page alone, and evaluates it."""

import re

import numpy as np

_SCRIPT = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_SYMBOL = (
    rf"(?:\\Delta z|\\delta m|\\Delta\\mathcal\{{M\}}|\\(?:mathrm|mathcal|tilde){_SCRIPT}"
    rf"|\\(?:sigma|rho|eta|mu|ell|gamma)|[A-Za-z])(?:_{_SCRIPT})?"
)
_NUMBER = r"\d+(?:\.\d+)?(?:\\times10\^\{-?\d+\})?"
_TOKEN = re.compile(
    rf"\\log_\{{10\}}|\\sum|\\sqrt|\\exp|\\min|\\max|\\l(?:and|or|e)|\\[gn]e|{_NUMBER}|{_SYMBOL}|\\,|\S"
)
_FUNCTIONS = {r"\log_{10}": np.log10, r"\exp": np.exp, r"\min": np.minimum, r"\max": np.maximum}
_RELATIONS = {"<": np.less, ">": np.greater, r"\le": np.less_equal, r"\ge": np.greater_equal}
_RELATIONS |= {"=": np.equal, r"\ne": np.not_equal}


class Page:
    """One formula's equations and tables. `page[symbol]` is a value, given those of the inputs."""

    def __init__(self, text, given):
        self.values, self.equations = dict(given), {}
        for block in re.findall(r"\\begin\{align\}\n(.*?)\n\\end\{align\}", text, re.S):
            joined = re.sub(r" \\nonumber \\\\\n&(?=\\quad k)", " ", block)
            joined = re.sub(r" \\nonumber \\\\\n&\\quad \{\}", "", joined).replace(r" \times ", r"\,")
            for row in joined.split(" \\\\\n"):
                left, right, first, last = re.fullmatch(
                    r"(.+?) &(?:=|\\iff) (.+?)(?:, \\quad k = (\d+), \\ldots, (\d+))?", row
                ).groups()
                for k in range(int(first), int(last) + 1) if first else [None]:
                    symbol = _indexed(left, k)
                    assert symbol not in self.equations and symbol not in self.values
                    self.equations[symbol] = right if r"\sum_{j}" in right else _indexed(right, k)
        self.tables = {}
        for caption, body in re.findall(
            r"\\begin\{table\}\n(\\caption[^\n]*)(.*?)\\end\{table\}", text, re.S
        ):
            if found := re.search(r"coefficients of \$(.*?)\$", caption):
                subject = found[1]
            if "Range" not in caption:
                self._read_table(body, subject)

    def _read_table(self, body, subject):
        for block in body.split(r"\begin{tabular}")[1:]:
            headings, *rows = (re.findall(r"\$(.*?)\$", line) for line in block.splitlines() if "$" in line)
            for row in rows:
                for heading, cell in zip(headings, row, strict=False):
                    if heading == "T_{j}":
                        term = cell
                    else:
                        self.tables.setdefault(subject if heading == "C_{j}" else heading, []).append(
                            (cell, term)
                        )

    def __getitem__(self, symbol):
        if symbol not in self.values:
            right = self.equations[symbol]
            if right.startswith(r"\sum_{j}"):
                self.values[symbol] = sum(self.value(c) * self.value(term) for c, term in self.tables[symbol])
            elif cases := re.fullmatch(r"\\begin\{cases\}(.*)& \\text\{if \}(.*)\\\\(.*)& \\text.*", right):
                self.values[symbol] = np.where(*map(self.value, cases.group(2, 1, 3)))
            else:
                self.values[symbol] = self.value(right)
        return self.values[symbol]

    def value(self, text):
        reader = _Reader(self, _TOKEN.findall(text))
        result = reader.condition()
        assert not reader.tokens, (text, reader.tokens)
        return result


def _indexed(text, k):
    return text if k is None else text.replace("_{k}", f"_{{{k}}}")


class _Reader:
    def __init__(self, page, tokens):
        self.page, self.tokens, self.k = page, tokens, None

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def between(self, opening, closing):
        assert all(map(self.take, opening)), self.tokens
        value = self.condition()
        assert self.take(closing), self.tokens
        return value

    def condition(self):
        value = self.comparison()
        while word := self.take(r"\land", r"\lor"):
            value = (np.logical_and if word == r"\land" else np.logical_or)(value, self.comparison())
        return value

    def comparison(self):
        value = self.sum()
        return _RELATIONS[sign](value, self.sum()) if (sign := self.take(*_RELATIONS)) else value

    def sum(self):
        value = -self.product() if self.take("-") else self.product()
        while sign := self.take("+", "-"):
            value = value + self.product() * (1 if sign == "+" else -1)
        return value

    def product(self):
        value = self.power()
        while self.take(r"\,"):
            value = value * self.power()
        return value / self.power() if self.take("/") else value

    def power(self):
        value = self.atom()
        return value ** self.between("{", "}") if self.take("^") else value

    def atom(self):
        if self.tokens[0] in "(|":
            return self.between("(", ")") if self.tokens[0] == "(" else np.abs(self.between("|", "|"))
        if self.tokens[0] == "[":
            return np.clip(self.between("[", "]"), self.between("_{", "}"), self.between("^{", "}"))
        token = self.tokens.pop(0)
        if token == r"\sqrt":
            return np.sqrt(self.between("{", "}"))
        if token in (r"\min", r"\max"):
            return _FUNCTIONS[token](self.between("(", ","), self.between("", ")"))
        if token in _FUNCTIONS:
            return _FUNCTIONS[token](self.between("(", ")"))
        if token == r"\sum":
            first, last, body, total = self.between("_{k=", "}"), self.between("^{", "}"), self.tokens, 0
            for self.k in range(int(first), int(last) + 1):
                self.tokens = list(body)
                total = total + self.product()
            return total
        if token[0].isdigit():
            return float(re.sub(r"\\times10\^\{(.*)\}", r"e\1", token))
        return self.page[_indexed(token, self.k)]
