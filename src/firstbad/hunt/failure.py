"""The failure that a search follows, and whether another run shows the same one."""

import itertools
import math
import re
from dataclasses import dataclass

from firstbad.compare.steps import NUMBER
from firstbad.hunt.question import Match
from firstbad.record.cells import FAILURES
from firstbad.watch.outcome import Outcome

_DECIMAL = re.compile(r"-?\d+(?:\.\d+)+(?:e[-+]?\d+)?|-?\d+e[-+]?\d+")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_NEAR_ZERO = 1e-12


@dataclass(frozen=True)
class Failure:
    example: Outcome
    match: Match = "signature"
    text: str | None = None

    def is_shown_by(self, outcome: Outcome) -> bool:
        if self.text:
            return mentions(outcome, self.text)
        return outcome.verdict in FAILURES and self._key(outcome) == self._key(self.example)

    def _key(self, outcome: Outcome) -> object:
        if self.match == "any":
            return None
        if self.match == "exact":
            return outcome.signature, outcome.line
        if self.match == "verdict" or outcome.verdict == "hang":
            return outcome.verdict
        if self.match == "type":
            return outcome.signature.partition(":")[0]
        # Two asserts can share a message, or have none, so the line tells them apart.
        line = outcome.line if outcome.verdict == "wrong" else 0
        return (NUMBER if self.match == "words" else _DECIMAL).sub("#", outcome.signature), line


def mentions(outcome: Outcome, pattern: str) -> bool:
    text = f"{outcome.signature}\n{outcome.log}"
    return outcome.verdict in FAILURES and re.search(pattern, text) is not None


def against(reference: str, outcome: Outcome, tolerance: float) -> Outcome:
    """A pass whose output differs from the good end's becomes a wrong result."""
    if outcome.verdict != "pass":
        return outcome
    lines = itertools.zip_longest(reference.splitlines(), outcome.output.splitlines(), fillvalue="")
    for number, (expected, found) in enumerate(lines, start=1):
        if not _is_close(expected, found, tolerance):
            update = {
                "verdict": "wrong",
                "signature": f"output differs from the good end's at line {number}",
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
