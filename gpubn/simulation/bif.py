"""Reading the Bayesian Interchange Format, as bnlearn, pgmpy and JavaBayes write it."""

import math
import re
from pathlib import Path
from typing import NoReturn

import numpy as np

from gpubn.arrays import MISSING
from gpubn.errors import InputError, some
from gpubn.simulation.model import LARGEST_TABLE, MOST_PARENTS, Node, sums_to_one
from gpubn.tables.cells import decode, read_bytes

_TOKEN = re.compile(r'//[^\r\n]*|/\*.*?\*/|(?P<token>"[^"]*"|[{}()\[\];|]|[^\s{}()\[\];|,"]+)', re.DOTALL)
_PUNCTUATION = frozenset("{}()[];|")


def read_bif(path: Path) -> list[Node]:
    return _Reader(decode(read_bytes(path), path), str(path)).read()


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self._text, self._source = text, source
        self._tokens = (match for match in _TOKEN.finditer(text) if match["token"])
        self._position = 0
        self._levels: dict[str, tuple[str, ...]] = {}
        self._numbers: dict[str, int] = {}
        self._nodes: dict[str, Node] = {}

    def _fail(self, problem: str) -> NoReturn:
        line = len(self._text[: self._position + 1].splitlines()) or 1
        raise InputError(f"{self._source}, line {line:,}: {problem}. Check that this is a whole BIF file.")

    def _next(self) -> str:
        match = next(self._tokens, None) or self._fail("the file ends inside a block")
        self._position = match.start()
        return match["token"]

    def _expect(self, *wanted: str) -> None:
        for token in wanted:
            if (found := self._next()) != token:
                self._fail(f"expected {token!r}, found {found!r}")

    def _words_until(self, end: str) -> list[str]:
        words = []
        while (token := self._next()) != end:
            if token in _PUNCTUATION and token != "|":
                self._fail(f"expected {end!r}, found {token!r}")
            if token != "|":
                words.append(token.strip('"'))
        return words

    def _skip_to(self, end: str) -> None:
        while self._next() != end:
            pass

    def read(self) -> list[Node]:
        for match in self._tokens:
            self._position = match.start()
            if match["token"] == "network":
                self._skip_to("}")
            elif match["token"] == "variable":
                self._variable()
            elif match["token"] == "probability":
                self._probability()
            else:
                self._fail(f"expected network, variable or probability, found {match['token'][:40]!r}")
        if not self._levels:
            self._fail("there is no variable")
        if lacking := [name for name in self._levels if name not in self._nodes]:
            self._fail(f"there are no probabilities for {some(lacking)}")
        return [self._nodes[name] for name in self._levels]

    def _variable(self) -> None:
        name = " ".join(self._words_until("{"))
        if name in self._levels or not name:
            self._fail(f"variable {name!r} needs a name of its own")
        while (token := self._next()) != "}":
            if token == "type":
                self._expect("discrete", "[")
                count = self._words_until("]")
                self._expect("{")
                levels = tuple(self._words_until("}"))
                if count != [str(len(set(levels)))] or count != [str(len(levels))] or not 0 < len(levels) <= MISSING:
                    self._fail(f"{name!r} must list as many different levels as it declares, from 1 to {MISSING}")
                self._levels[name] = levels
                self._numbers.setdefault(name, len(self._numbers))
            elif token != ";":
                self._skip_to(";")
        if name not in self._levels:
            self._fail(f"{name!r} has no levels")

    def _probability(self) -> None:
        self._expect("(")
        family = self._words_until(")")
        if unknown := [name for name in family if name not in self._levels]:
            self._fail(f"{some(unknown)} is not declared above")
        if not family or family[0] in self._nodes or len(set(family)) < len(family):
            self._fail("each variable needs one table, over different parents")
        name, parents = family[0], family[1:]
        shape = tuple(len(self._levels[member]) for member in [*parents, name])
        if math.prod(shape) > LARGEST_TABLE or len(parents) > MOST_PARENTS:
            self._fail(f"the table of {name!r} is too large")
        table, default = np.full(shape, np.nan), np.full(shape[-1], np.nan)
        self._expect("{")
        while (token := self._next()) != "}":
            if token == "table":  # the variable's own level changes slowest
                table[...] = np.moveaxis(np.reshape(self._probabilities(table.size), (shape[-1], *shape[:-1])), 0, -1)
            elif token == "default":
                default[:] = self._probabilities(shape[-1])
            elif token == "(":
                row = self._row(parents)
                table[row] = self._probabilities(shape[-1])
            else:
                self._skip_to(";")
        table = np.where(np.isnan(table), default, table)
        if not sums_to_one(table):
            self._fail(f"{name!r} needs probabilities that sum to 1 for every combination of its parents")
        self._nodes[name] = Node(name, self._levels[name], tuple(self._numbers[parent] for parent in parents), table)

    def _row(self, parents: list[str]) -> tuple[int, ...]:
        levels = self._words_until(")")
        try:
            return tuple(self._levels[parent].index(level) for parent, level in zip(parents, levels, strict=True))
        except ValueError:
            self._fail(f"({', '.join(levels)}) is not a combination of the levels of {some(parents)}")

    def _probabilities(self, count: int) -> list[float]:
        words = self._words_until(";")
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) != count or not all(0 <= value <= 1 for value in values):
            self._fail(f"expected {count} probabilities, found {some(words) or 'none'}")
        return values
