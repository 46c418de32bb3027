"""The combinations to which advice may lead, and which of them is nearest or newest."""

from bisect import bisect_left
from dataclasses import dataclass

from firstbad.advice.assessment import Assessment
from firstbad.advice.moves import is_better, unbeaten
from firstbad.advice.summary import Candidate, Summary
from firstbad.model.revisions import Pins, order, packages, pins_order, series


@dataclass(frozen=True)
class Choice:
    """A combination that can be installed, and what is known of it."""

    candidate: Candidate
    assessment: Assessment


class Choices:
    """All have the same axes installed."""

    def __init__(self, summary: Summary, choices: list[Choice]) -> None:
        usable = [c for c in choices if c.assessment.is_checked and not c.assessment.is_blocked]
        best = {id(each) for each in unbeaten([choice.assessment for choice in usable])}
        self._series = {
            axis: sorted({order(series(version)) for version in summary.versions(axis)})
            for axis in summary.axes
        }

        def from_usual_python(choice: Choice) -> int:
            own = choice.candidate.python
            return abs(order(own)[0].minor - order(summary.python or own)[0].minor)

        # In order of preference, for where nothing else decides: the newest, on the usual Python.
        ranked = sorted((c for c in usable if id(c.assessment) in best), key=from_usual_python)
        ranked.sort(key=lambda choice: pins_order(choice.candidate.pins), reverse=True)
        self._placed = [(choice, self._place(choice.candidate.pins)) for choice in ranked]

    def nearest_better(self, mine: Assessment) -> Choice | None:
        """Keep the Python if possible, and then the series of each axis in turn."""
        better = [(c, place) for c, place in self._placed if is_better(c.assessment, mine)]
        if not better:
            return None
        here, python = self._place(mine.pins), mine.installation.python
        near = [each for each in better if each[0].candidate.python == python] or better

        def distance(each: tuple[Choice, list[int]]) -> list[int]:
            return [abs(there - own) for there, own in zip(each[1], here, strict=True)]

        return min(near, key=distance)[0]

    def newest(self, python: str | None) -> Choice | None:
        def doubts(choice: Choice) -> tuple[int, bool]:
            """None may win by being untested."""
            return len(choice.assessment.unknown), choice.candidate.python != python

        return min((choice for choice, _ in self._placed), key=doubts, default=None)

    def _place(self, pins: Pins) -> list[int]:
        return [bisect_left(self._series[a], order(series(v))) for a, v in packages(pins).items()]
