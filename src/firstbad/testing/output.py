"""`--compare-output`: hold what a run printed against what the good end printed."""

import contextlib
import math
import re
from collections.abc import Sequence
from itertools import zip_longest

from packaging.version import InvalidVersion

from firstbad.model.revisions import Pins, order
from firstbad.model.runs import Run
from firstbad.model.signatures import NUMBER

NEAR_ZERO = 1e-12

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_VERSION = r"\d+(?:\.\d+)+(?:\.?(?:a|b|rc|dev|post)\d+|\+[\w.]+)+|\d+(?:\.\d+){2,}"
# Spaces are no token, since padding follows the widths of the numbers.
_TOKEN = re.compile(rf"-?(?:{_VERSION})|{NUMBER.pattern}|[^\W\d]+|\S")


class Mismatch(Run):
    """A run that ended well, but printed something else."""

    wrong_lines: dict[int, tuple[str, str]]  # by number: what was expected, and what was found

    def without_lines_of(self, other: Run) -> "Mismatch":
        known = other.wrong_lines if isinstance(other, Mismatch) else {}
        new = {number: texts for number, texts in self.wrong_lines.items() if number not in known}
        return _mismatch(self, new) if new else self


class ExpectedOutput:
    def __init__(self, runs: Sequence[Run], versions: Pins, tolerance: float) -> None:
        """`runs` are the good end's. What differs among them, such as a time, is not compared."""
        self._versions, self._tolerance = versions, tolerance
        self._lines = runs[0].output.splitlines()
        self._varying: set[tuple[int, int]] = set()
        for run in runs[1:]:
            self._varying |= self._differences(run.output, versions)

    @property
    def varying_lines(self) -> list[int]:
        return sorted({line + 1 for line, _ in self._varying})

    def check(self, run: Run, versions: Pins) -> Run:
        differences = self._differences(run.output, versions) if run.passed else set()
        wrong = {line for line, _ in differences - self._varying}
        lines = enumerate(zip_longest(self._lines, run.output.splitlines(), fillvalue=""))
        return _mismatch(run, {n + 1: texts for n, texts in lines if n in wrong}) if wrong else run

    def _differences(self, output: str, versions: Pins) -> set[tuple[int, int]]:
        """As the positions of a line, and of a token in it."""
        upgrades = {(order(v), order(versions.get(name))) for name, v in self._versions.items()}

        def is_same(expected: str, found: str) -> bool:
            with contextlib.suppress(InvalidVersion):  # Scripts often print the version under test.
                pair = order(expected.lstrip("-")), order(found.lstrip("-"))
                if "." in expected and pair in upgrades:
                    return True
            return self._is_close(expected, found)

        lines = zip_longest(self._lines, output.splitlines(), fillvalue="")
        return {
            (line, position)
            for line, texts in enumerate(lines)
            for position, (one, other) in enumerate(zip_longest(*map(_tokens, texts), fillvalue=""))
            if one != other and not is_same(one, other)
        }

    def _is_close(self, one: str, other: str) -> bool:
        are_numbers = NUMBER.fullmatch(one) and NUMBER.fullmatch(other)
        are_whole = one.lstrip("+-").isdigit() and other.lstrip("+-").isdigit()
        if not are_numbers or are_whole:
            return False
        return math.isclose(float(one), float(other), rel_tol=self._tolerance, abs_tol=NEAR_ZERO)


def _mismatch(run: Run, wrong_lines: dict[int, tuple[str, str]]) -> Mismatch:
    first, (expected, found) = min(wrong_lines.items())
    facts = {
        "verdict": "wrong",
        "signature": f"output differs from the good end's at line {first}",
        "message": NUMBER.sub(lambda number: f"{float(number[0]):.4g}", found),
        "reason": f"expected {expected[:80]!r}, found {found[:80]!r}",
        "wrong_lines": wrong_lines,
    }
    return Mismatch(**vars(run) | facts)


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(_ADDRESS.sub("@", line))
