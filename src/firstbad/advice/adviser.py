"""Whether to stay or to move, and where to."""

from dataclasses import dataclass, replace

from firstbad.advice.assessment import Assessment, Installation
from firstbad.advice.assessor import Assessor
from firstbad.advice.choices import Choice, Choices
from firstbad.advice.summary import Candidate, Summary
from firstbad.model.revisions import ABSENT, Pins, order, packages, pins_order


@dataclass(frozen=True)
class Advice:
    mine: Assessment
    move: Choice | None  # None when staying is best
    recommended: Choice | None  # for a new installation of the same packages
    without_gpu: "Advice | None"  # for the same versions with no plugin
    usual: Candidate | None = None  # the same versions, with the dependencies that came with them


class Adviser:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._assessor = Assessor(summary)
        self._known_choices: dict[object, Choices] = {}

    def assess(self, pins: Pins, python: str | None = None) -> Assessment:
        """On the target, with the dependencies that came with those versions."""
        return self.assess_installation(Installation(pins, python))

    def assess_installation(self, mine: Installation) -> Assessment:
        return self._assessor.assess(mine)

    def advise(self, installation: Installation) -> Advice:
        mine = self.assess_installation(installation)
        present = frozenset(packages(mine.pins))
        choices = self._choices(present, installation.on_target)
        without_gpu = None
        if self.summary.has_gpu(mine.pins) and self.summary.lead in present:
            cpu = self.summary.without_gpu(mine.pins)
            without_gpu = self.advise(replace(installation, pins=cpu))
        move, recommended = choices.nearest_better(mine), choices.newest(installation.python)
        return Advice(mine, move, recommended, without_gpu, self._usual(installation))

    def recommend(self, axes: frozenset[str], python: str | None = None) -> Choice | None:
        """For a new installation of these axes: the newest than which none is better."""
        return self._choices(axes, on_target=True).newest(python)

    def _usual(self, mine: Installation) -> Candidate | None:
        if not mine.others:
            return None
        lead = self.summary.lead
        same = [c for c in self.summary.candidates if order(c.pins[lead]) == order(mine.pins[lead])]

        def likeness(each: Candidate) -> tuple[bool, bool]:
            is_exact = pins_order(each.pins) == pins_order(mine.pins)
            return is_exact, each.python == (mine.python or self.summary.python)

        return max(same, key=likeness, default=None)

    def _choices(self, axes: frozenset[str], on_target: bool) -> Choices:
        if (axes, on_target) not in self._known_choices:
            choices = [self._choice(candidate, on_target) for candidate in self._candidates(axes)]
            self._known_choices[axes, on_target] = Choices(self.summary, choices)
        return self._known_choices[axes, on_target]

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
