"""Reads exported LaTeX as a person would, from the page alone, and evaluates it."""

import re

import numpy as np

_SCRIPT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_SYMBOL = (
    rf"(?:\\Delta ?|\\delta )?(?:\\(?:mathrm|mathcal){_SCRIPT}|\\(?:sigma|theta|mu|nu|pi|tau)|[A-Za-z])"
    rf"'*(?:_{_SCRIPT})?"
)
_NUMBER = r"\d+(?:\.\d+)?(?:\\times10\^\{-?\d+\})?"
_TOKEN = re.compile(rf"\\log_\{{10\}}|\\(?:begin|end|text)\{{.*?\}}|{_NUMBER}|{_SYMBOL}|\\[a-z]+|\\.|\S")
_FUNCTIONS = {r"\log_{10}": np.log10, r"\exp": np.exp, r"\min": np.minimum, r"\max": np.maximum}
_RELATIONS = {"<": np.less, ">": np.greater, r"\leq": np.less_equal, r"\geq": np.greater_equal}
_RELATIONS |= {"=": np.equal, r"\neq": np.not_equal}


class Page:
    """One formula's equations. `page[symbol]` is a value, given those of the inputs."""

    def __init__(self, text, given):
        self.values, self.equations = dict(given), {}
        equations = re.findall(
            r"\$((?:[cfxM]'*_|\\mu)[^$]* = [^$]*)\$", re.search(r"^Let .*?\.\n", text, re.M | re.S)[0]
        )
        for block in re.findall(r"\\begin\{align\}\n& (.*?)[,.]\n\\end\{align\}", text, re.S):
            joined = re.sub(r" \\nonumber \\\\\n& \\quad( \{\})?", "", block)
            equations += re.split(r",(?: \\nonumber)? \\\\\n& |,\\quad ", joined)
        for equation in equations:
            logarithm, symbol, square, right = re.fullmatch(
                rf"(\\ln )?\(?({_SYMBOL})\)?(\^\{{2\}})? (?:=|\\iff) (.+)", equation
            ).groups()
            assert symbol not in self.equations and symbol not in self.values
            self.equations[symbol] = np.exp if logarithm else np.sqrt if square else np.asarray, right
        #: The inequalities of the sentence on the valid range.
        sentence = re.search(r"holds for (.*)", text)
        self.range = re.findall(r"\$(.*?)\$", sentence[1]) if sentence else []

    def __getitem__(self, symbol):
        if symbol not in self.values:
            solve, right = self.equations[symbol]
            right, *limits = re.split(r", \\text\{ held within \} \[(.*), (.*)\]", right)
            value = self.value(right)
            self.values[symbol] = solve(np.clip(value, *map(self.value, limits[:2])) if limits else value)
        return self.values[symbol]

    def value(self, text):
        reader = _Reader(
            self, [token for token in _TOKEN.findall(text) if token not in (r"\left", r"\right")]
        )
        result = reader.condition()
        assert not reader.tokens, (text, reader.tokens)
        return result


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
        values, tests = [self.sum()], []
        while sign := self.take(*_RELATIONS):
            values.append(self.sum())
            tests.append(_RELATIONS[sign](*values[-2:]))
        return tests[0] & tests[-1] if tests else values[0]

    def sum(self):
        value = -self.product() if self.take("-") else self.product()
        while sign := self.take("+", "-"):
            value = value + self.product() * (1 if sign == "+" else -1)
        return value

    def product(self):
        value = self.power()
        while self.take(r"\,") or self.tokens[:1] == ["("]:
            value = value * self.power()
        return value / self.power() if self.take("/") else value

    def power(self):
        value = self.atom()
        return value ** self.between("{", "}") if self.take("^") else value

    def atom(self):
        token = self.tokens.pop(0)
        if token in "({":
            return self.between("", ")" if token == "(" else "}")
        if token == "|":
            return np.abs(self.between("", "|"))
        if token == r"\sqrt":
            return np.sqrt(self.between("{", "}"))
        if token == r"\frac":
            return self.between("{", "}") / self.between("{", "}")
        if token == r"\begin{cases}":
            chosen, test = self.between("", "&"), self.between([r"\text{if }"], "\\\\")
            other = self.between("", "&")
            assert self.take(r"\text{otherwise}") and self.take(r"\end{cases}")
            return np.where(test, chosen, other)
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
        return self.page[token.replace("_{k}", f"_{{{self.k}}}")]
