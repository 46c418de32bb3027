"""The two environments that a script is shrunk between."""

from dataclasses import dataclass

from firstbad.bisection import from_bounds
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.classifier import Classifier, Contradiction
from firstbad.bisection.probes import Probe, Probes
from firstbad.bisection.question import Question
from firstbad.bisection.search import MOST_ATTEMPTS, checked_bound, choose_factor, search
from firstbad.errors import UsageError
from firstbad.model.revisions import order
from firstbad.model.runs import Run
from firstbad.search.boundary import Side
from firstbad.search.flaky import Tally
from firstbad.testing.oracles import Oracle, choose_oracle


class NothingToShrink(Exception):
    """Its arguments are sentences that say why."""


@dataclass(frozen=True)
class Sides:
    good: Probe
    bad: Probe
    classifier: Classifier

    @property
    def oracle(self) -> Oracle:
        """For the failure as the bad side words it, which a later release may not."""
        options, judge = self.classifier.probes.options, self.classifier.oracle.judge
        failures = [run for run in self.bad.runs if judge(run) is Side.BAD]
        return choose_oracle(failures, options.match, options.match_text)

    @property
    def passing(self) -> Run:
        return next(run for run in self.good.runs if run.passed)

    @property
    def flakiness(self) -> Tally | None:
        return self.classifier.origin_tally if self.classifier.probes.is_flaky else None


def find_sides(probes: Probes, question: Question) -> Sides:
    """The ends, if the user gave both. Otherwise the releases on each side of the change."""
    sides = _given(probes, question) if question.good and question.bad else _found(probes, question)
    for probe in (sides.good, sides.bad):
        if probe.spec.setup.simulation:
            raise UsageError(
                f"{probe.name} runs only on {probe.spec.setup.simulator} here, so no file of pins "
                "could reproduce its failure. Shrink the script on the real device"
            )
    return sides


def _given(probes: Probes, question: Question) -> Sides:
    assert question.good and question.bad
    factor = choose_factor(probes.space, question.package, question.good, question.bad)
    good = checked_bound(probes.space, factor, question.good, "--good")
    bad = checked_bound(probes.space, factor, question.bad, "--bad")
    for _ in range(MOST_ATTEMPTS):
        attempt = Attempt(probes)
        try:
            ends = from_bounds.at_bounds(attempt, factor, good, bad)
        except Contradiction:
            continue
        if ends is None:
            raise NothingToShrink(*attempt.remarks)
        passing, classifier = ends
        return Sides(passing, classifier.origin, classifier)
    raise NothingToShrink("The same versions keep giving different results.")


def _found(probes: Probes, question: Question) -> Sides:
    found: list[Boundary] = []

    def keep(_: Attempt, boundaries: list[Boundary]) -> None:
        found.extend(boundaries)

    answer = search(probes, question.package, question.good, question.bad, on_found=keep)
    if not found:
        raise NothingToShrink(*answer.remarks)
    regressions = [each for each in found if order(each.sides.good) < order(each.sides.bad)]
    first = (regressions or found)[0]
    for probe, version in zip((first.passing, first.failing), first.sides, strict=True):
        probe.name = f"{first.factor} {version}" if version else f"no {first.factor}"
    return Sides(first.passing, first.failing, first.classifier)
