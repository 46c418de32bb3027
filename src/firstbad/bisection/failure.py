"""The failure that a search follows, and whether another run shows the same one."""

import itertools
import math
import re
from dataclasses import dataclass

from firstbad.bisection.question import Match
from firstbad.model.runs import FAILURES, Run
from firstbad.results.steps import NUMBER

_DECIMAL = re.compile(r"-?\d+(?:\.\d+)+(?:e[-+]?\d+)?|-?\d+e[-+]?\d+")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_IMPORT = re.compile(r"\s*(?:import|from) [^;]*")
_NEAR_ZERO = 1e-12


@dataclass(frozen=True)
class Failure:
    example: Run
    source: str  # of the case
    match: Match = "signature"
    text: str | None = None

    def is_shown_by(self, outcome: Run) -> bool:
        if self.text:
            return mentions(outcome, self.text)
        return outcome.verdict in FAILURES and self._key(outcome) == self._key(self.example)

    def is_exactly(self, outcome: Run) -> bool:
        return _exact_key(outcome) == _exact_key(self.example)

    def _key(self, outcome: Run) -> object:
        if self.match == "exact":
            return _exact_key(outcome)
        if self.match in ("any", "verdict", "type"):
            kind = outcome.signature.partition(":")[0]
            return {"any": None, "verdict": outcome.verdict, "type": kind}[self.match]
        text = (NUMBER if self.match == "words" else _DECIMAL).sub("#", outcome.signature)
        if outcome.verdict == "wrong":  # Two asserts can share a message, or have none.
            return text, outcome.lines
        # A signal or a hang has no message, and where it strikes can vary. But a release that
        # dies in an import has not got as far as the bug.
        return text, outcome.ended_by != "exit" and self._is_in_import(outcome)

    def _is_in_import(self, outcome: Run) -> bool:
        lines = dict(enumerate(self.source.split("\n"), start=1))
        return any(_IMPORT.fullmatch(lines.get(number, "")) for number in outcome.lines)


def _exact_key(outcome: Run) -> object:
    return outcome.signature, outcome.message, [] if outcome.verdict == "hang" else outcome.lines


def mentions(outcome: Run, pattern: str) -> bool:
    text = f"{outcome.signature}\n{outcome.log}"
    return outcome.verdict in FAILURES and re.search(pattern, text) is not None


def against(reference: str, outcome: Run, tolerance: float) -> Run:
    """A pass whose output differs from the good end's becomes a wrong result."""
    if outcome.verdict != "pass":
        return outcome
    lines = itertools.zip_longest(reference.splitlines(), outcome.output.splitlines(), fillvalue="")
    for number, (expected, found) in enumerate(lines, start=1):
        if not _is_close(expected, found, tolerance):
            update = {
                "verdict": "wrong",
                "signature": f"output differs from the good end's at line {number}",
                "message": NUMBER.sub(lambda number: f"{float(number[0]):.4g}", found),
                "reason": f"expected {expected[:80]!r}, found {found[:80]!r}",
            }
            return outcome.model_copy(update=update)
    return outcome


def _is_close(expected: str, found: str, tolerance: float) -> bool:
    expected, found = _ADDRESS.sub("@", expected), _ADDRESS.sub("@", found)
    # Padding is ignored, since it follows the widths of the numbers.
    if "".join(NUMBER.sub("#", expected).split()) != "".join(NUMBER.sub("#", found).split()):
        return False
    for one, other in zip(NUMBER.findall(expected), NUMBER.findall(found), strict=False):
        are_whole = one.lstrip("+-").isdigit() and other.lstrip("+-").isdigit()
        close = math.isclose(float(one), float(other), rel_tol=tolerance, abs_tol=_NEAR_ZERO)
        if not (one == other if are_whole else close):
            return False
    return True
