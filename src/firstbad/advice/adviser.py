"""Whether to stay or to move, and where to."""

from bisect import bisect_left
from dataclasses import dataclass, replace

from firstbad.advice.assessment import Assessment, Installation
from firstbad.advice.assessor import Assessor
from firstbad.advice.moves import is_better, unbeaten
from firstbad.advice.summary import Candidate, Summary
from firstbad.model.revisions import ABSENT, Pins, order, packages, pins_order, series


@dataclass(frozen=True)
class Choice:
    """A combination that can be installed, and what is known of it."""

    candidate: Candidate
    assessment: Assessment


@dataclass(frozen=True)
class Advice:
    mine: Assessment
    move: Choice | None  # None when staying is best
    recommended: Choice | None  # for a new installation of the same packages
    without_gpu: "Advice | None"  # for the same versions with no plugin


class Adviser:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._assessor = Assessor(summary)
        versions = {axis: summary.versions(axis) for axis in summary.axes}
        self._releases = {axis: [*map(order, known)] for axis, known in versions.items()}
        self._series = {
            a: sorted({order(series(v)) for v in known}) for a, known in versions.items()
        }
        self._ranks: dict[tuple[str, str], int] = {}
        self._unbeaten: dict[object, list[Choice]] = {}

    def assess(self, pins: Pins, python: str | None = None) -> Assessment:
        """On the target, with the dependencies that came with those versions."""
        return self.assess_installation(Installation(pins, python))

    def assess_installation(self, mine: Installation) -> Assessment:
        return self._assessor.assess(mine)

    def advise(self, installation: Installation) -> Advice:
        mine = self.assess_installation(installation)
        present = frozenset(packages(mine.pins))
        choices = self._choices(present, installation.on_target)
        better = [choice for choice in choices if is_better(choice.assessment, mine)]
        move = min(better, key=lambda choice: self._distance(choice, installation), default=None)
        without_gpu = None
        if self.summary.has_gpu(mine.pins) and self.summary.lead in present:
            cpu = mine.pins | dict.fromkeys(self.summary.gpu_axes, ABSENT)
            without_gpu = self.advise(replace(installation, pins=cpu))
        return Advice(mine, move, self._newest(choices, installation.python), without_gpu)

    def recommend(self, axes: frozenset[str], python: str | None = None) -> Choice | None:
        """For a new installation of these axes: the newest than which none is better."""
        return self._newest(self._choices(axes, on_target=True), python)

    def _newest(self, choices: list[Choice], python: str | None) -> Choice | None:
        def merit(choice: Choice) -> tuple[object, ...]:
            is_elsewhere, *fit = self._misfit(choice, python)
            tested = -len(choice.assessment.unknown)  # None may win by being untested.
            return tested, not is_elsewhere, pins_order(choice.candidate.pins), [-n for n in fit]

        return max(choices, key=merit, default=None)

    def _choices(self, axes: frozenset[str], on_target: bool) -> list[Choice]:
        if (axes, on_target) not in self._unbeaten:
            choices = [self._choice(candidate, on_target) for candidate in self._candidates(axes)]
            usable = [c for c in choices if c.assessment.is_checked and not c.assessment.is_blocked]
            best = {id(each) for each in unbeaten([choice.assessment for choice in usable])}
            self._unbeaten[axes, on_target] = [c for c in usable if id(c.assessment) in best]
        return self._unbeaten[axes, on_target]

    def _choice(self, candidate: Candidate, on_target: bool) -> Choice:
        pins, names = candidate.pins, candidate.installed_as
        mine = Installation(pins, candidate.python, candidate.install, names, on_target)
        return Choice(candidate, self.assess_installation(mine))

    def _candidates(self, axes: frozenset[str]) -> list[Candidate]:
        """Those with exactly these axes, and failing that, others with the rest left out."""
        summary = self.summary
        unwanted = dict.fromkeys(set(summary.axes) - axes, ABSENT)
        found = {}
        for each in summary.candidates if summary.lead in axes else ():
            present = packages(each.pins).keys()
            key = pins_order(each.pins | unwanted), each.python
            if present == axes:
                found[key] = each
            elif present > axes and key not in found:
                reduced = {"pins": each.pins | unwanted, "install": {}, "also": []}
                found[key] = each.model_copy(update=reduced)
        return list(found.values())

    def _distance(self, choice: Choice, mine: Installation) -> tuple[object, ...]:
        """Keep the Python if possible, then each axis's series in turn, at its last release."""
        pins = {axis: choice.candidate.pins[axis] for axis in packages(mine.pins)}
        steps = [self._rank(axis, pins[axis]) - self._rank(axis, mine.pins[axis]) for axis in pins]
        is_elsewhere, *fit = self._misfit(choice, mine.python)
        newest_first = [-bisect_left(self._releases[axis], order(pins[axis])) for axis in pins]
        return is_elsewhere, [*map(abs, steps)], newest_first, fit

    def _rank(self, axis: str, version: str) -> int:
        if (axis, version) not in self._ranks:
            self._ranks[axis, version] = bisect_left(self._series[axis], order(series(version)))
        return self._ranks[axis, version]

    def _misfit(self, choice: Choice, python: str | None) -> tuple[bool, int]:
        """Whether its Python is not the user's, and how far it is from the usual one."""
        own, usual = choice.candidate.python, self.summary.python or choice.candidate.python
        is_elsewhere = python is not None and order(own) != order(python)
        return is_elsewhere, abs(order(own)[0].minor - order(usual)[0].minor)
