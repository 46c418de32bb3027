"""Oracles: given the failure that a search follows, is another run good, bad, or neither?"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

from firstbad.model.runs import Run
from firstbad.model.signatures import without_numbers, without_versions
from firstbad.search.boundary import Side
from firstbad.testing.output import Mismatch
from firstbad.testing.results import commonest

Match = Literal["exact", "signature", "words", "type", "verdict", "any"]


class Oracle(Protocol):
    @property
    def example(self) -> Run: ...

    def judge(self, run: Run) -> Side: ...


@dataclass(frozen=True)
class SameFailure:
    example: Run
    match: Match = "signature"
    wordings: tuple[Run, ...] = ()  # the same fault, as other releases word it

    def judge(self, run: Run) -> Side:
        known = map(self._key, (self.example, *self.wordings))
        return _side(run, is_bad=run.failed and self._key(run) in known)

    def accepting(self, wording: Run) -> Self:
        return replace(self, wordings=(*self.wordings, wording))

    def _key(self, run: Run) -> object:
        match self.match:
            case "exact":
                return exact_key(run)
            case "any":
                return None
            case "verdict":
                return run.verdict
            case "type":
                return run.exception or run.signature
        mask = without_numbers if self.match == "words" else without_versions
        if run.verdict == "wrong":  # Two asserts can share a message, or have none.
            return mask(run.signature), run.lines
        # A signal or a hang has no message, and where it strikes can vary. But a release that
        # dies in an import has not got as far as the bug.
        return mask(run.signature), run.ended_by != "exit" and run.in_import


@dataclass(frozen=True)
class MatchingText:
    example: Run
    pattern: str

    def judge(self, run: Run) -> Side:
        return _side(run, is_bad=mentions(run, self.pattern))


@dataclass(frozen=True)
class DifferentOutput:
    """Bad only where every line that is wrong in the example is wrong.

    Lines can go wrong at different releases. This finds the last, and the search then goes on.
    """

    example: Mismatch

    def judge(self, run: Run) -> Side:
        if isinstance(run, Mismatch):
            return Side.BAD if run.places >= self.example.places else Side.GOOD
        return _side(run, is_bad=False)


def choose_oracle(failures: Sequence[Run], match: Match, pattern: str | None) -> Oracle:
    example = commonest(failures)
    if pattern:
        return MatchingText(example, pattern)
    if isinstance(example, Mismatch) and match in ("signature", "words"):
        return DifferentOutput(example)
    oracle, wider = SameFailure(example, match), SameFailure(example, "words")
    # Numbers that differ from one run to the next are no part of the failure.
    numbers_vary = any(wider.judge(run) is not oracle.judge(run) for run in failures)
    return wider if match == "signature" and numbers_vary else oracle


def mentions(run: Run, pattern: str) -> bool:
    return run.failed and re.search(pattern, f"{run.signature}\n{run.log}") is not None


def exact_key(run: Run) -> object:
    return run.signature, run.message, [] if run.verdict == "hang" else run.lines


def fails_at_same_place(run: Run, other: Run) -> bool:
    """Two such failures with different messages are most likely one fault, reworded."""
    if not (run.lines or other.lines):
        return run.verdict == other.verdict and run.exception == other.exception != ""
    return (run.verdict, run.lines, run.in_import) == (other.verdict, other.lines, other.in_import)


def fails_sooner(run: Run, other: Run) -> bool:
    """Whether the other run is known to have got past the point at which this one failed."""
    if isinstance(other, Mismatch):  # It ran to the end.
        return not isinstance(run, Mismatch)
    if run.lines and other.lines and run.lines[0] != other.lines[0]:
        return run.lines[0] < other.lines[0]
    return run.in_import and not other.in_import


def _side(run: Run, *, is_bad: bool) -> Side:
    if run.passed:
        return Side.GOOD
    return Side.BAD if is_bad else Side.SKIP
