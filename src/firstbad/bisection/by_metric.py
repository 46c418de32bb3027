"""Searches in which bad means slower, or larger, than the good side."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import median

from firstbad.bisection.advice import Remedy
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.classifier import Classifier
from firstbad.bisection.probes import Probe
from firstbad.bisection.swaps import Swaps
from firstbad.model.metrics import LEAST_RATIO, METRICS, MetricName
from firstbad.results.facts import Figures
from firstbad.search.samples import Samples, compare, level
from firstbad.testing.oracles import SameFailure
from firstbad.testing.rulers import Ruler

MOST_STEPS = 6
OUTWARD_RATIO = 1.25  # With no good end, a release is good if it beats the bad one by this much.
RUNS_OF_A_LONE_END = 6

FindCause = Callable[[Attempt, Classifier, Probe], list[Boundary]]


class MetricSearch:
    def __init__(self, attempt: Attempt, metric: MetricName) -> None:
        self._attempt, self._probes, self._metric = attempt, attempt.probes, METRICS[metric]
        self._factor = attempt.probes.options.factor
        self._searches = 0

    def between(
        self, good: Probe, bad: Probe, find_cause: FindCause, package: str | None
    ) -> list[Boundary]:
        is_worse = self._is_worse(good, bad)
        for end in (good, bad):
            self._probes.show("start", end)
        if not is_worse:
            self._attempt.remarks.append(self._why_no_search(good, bad))
            return []
        found = list(self._steps(good, bad, find_cause, package))
        if not found:
            self._attempt.remarks.append(
                f"{self._comparison(good, bad)} But no one release made it {self._metric.worse} by "
                f"{self._least_ratio:g} times or more, so it may have grown a little at a time."
            )
            return []
        attempt, classifier, passing = self._halfway_between(good, bad)
        advised = Remedy(attempt, classifier, passing, classifier.origin).complete(found, package)
        return list(filter(None, map(self._with_figures, advised)))

    def outward(
        self, bad: Probe, search: Callable[[Attempt, Classifier], list[Boundary]]
    ) -> list[Boundary]:
        samples = self._measure(bad, RUNS_OF_A_LONE_END)
        self._probes.show("start", bad)
        if samples is None:
            self._attempt.remarks.append(_cannot_measure(bad))
            return []
        threshold = level(samples) - math.log(self._factor or OUTWARD_RATIO)
        found = search(*self._ruled_by(threshold, bad))
        return list(filter(None, map(self._with_figures, found)))

    def _steps(
        self, good: Probe, bad: Probe, find_cause: FindCause, package: str | None
    ) -> Iterator[Boundary]:
        """The step that crosses halfway, and then any others on either side of it."""

        def by_swaps(attempt: Attempt, classifier: Classifier, passing: Probe) -> list[Boundary]:
            return [Swaps(attempt, classifier, passing, classifier.origin).convict(package)]

        def steps_between(low: Probe, high: Probe) -> Iterator[Boundary]:
            may_go_on = self._searches < MOST_STEPS and not self._factor
            pins = self._probes.pins
            if may_go_on and pins(low) != pins(high) and self._is_worse(low, high):
                self._probes.log(f"{self._comparison(low, high)} Searching for that step too.")
                yield from self._steps(low, high, by_swaps, package)

        self._searches += 1
        (found,) = find_cause(*self._halfway_between(good, bad))
        step = self._with_figures(found)
        yield from steps_between(good, self._probes.twin_of(found.passing))
        yield from [step] if step else []
        yield from steps_between(self._probes.twin_of(found.failing), bad)

    def _halfway_between(self, good: Probe, bad: Probe) -> tuple[Attempt, Classifier, Probe]:
        low, high = (level(self._metric.samples(end.runs)) for end in (good, bad))
        threshold = low + math.log(self._factor) if self._factor else (low + high) / 2
        attempt, classifier = self._ruled_by(threshold, bad, good)
        passing = attempt.probes.twin_of(good)
        classifier.side(passing, None)
        return attempt, classifier, passing

    def _ruled_by(self, threshold: float, bad: Probe, *others: Probe) -> tuple[Attempt, Classifier]:
        ends = {end.spec.key: self._metric.samples(end.runs) for end in (bad, *others)}
        probes = self._probes.for_ruler(" ".join(ends), Ruler(self._metric, threshold, {**ends}))
        origin = probes.twin_of(bad)
        probes.run(origin)
        oracle = SameFailure(
            origin.runs[0].model_copy(update={"verdict": "wrong", "signature": self._metric.worse})
        )
        return replace(self._attempt, probes=probes), Classifier(probes, oracle, origin)

    def _with_figures(self, found: Boundary) -> Boundary | None:
        """None unless its sides really differ. Comparing them may show one to be misplaced."""
        if found.figures:
            return found
        low, high = map(self._probes.twin_of, (found.passing, found.failing))
        is_step = self._is_worse(low, high, LEAST_RATIO)
        for side in (found.passing, found.failing):
            found.classifier.probes.run(side)
            found.classifier.review(side)
        if not is_step:
            return None
        samples = (self._metric.samples(side.runs) for side in (low, high))
        return replace(found, figures=Figures.of(self._metric, *samples))

    def _is_worse(self, good: Probe, bad: Probe, ratio: float | None = None) -> bool:
        def measure(is_bad: bool, count: int) -> Samples | None:
            return self._measure(bad if is_bad else good, count)

        return compare(measure, ratio or self._least_ratio)

    def _measure(self, probe: Probe, count: int) -> Samples | None:
        """None if the case does not pass there."""
        self._probes.run(probe, count)
        if len(self._metric.samples(probe.runs)) < count and probe.always_passes:
            self._probes.run(probe, count + 1)  # The first was spent on compiling.
        return self._metric.samples(probe.runs) if probe.always_passes else None

    @property
    def _least_ratio(self) -> float:
        return self._factor or LEAST_RATIO

    def _why_no_search(self, good: Probe, bad: Probe) -> str:
        for end in (good, bad):
            if not end.always_passes:
                return _cannot_measure(end)
        if self._is_worse(bad, good):
            return f"{self._comparison(good, bad)} Are --good and --bad swapped?"
        step = "Lower --factor, or give" if self._factor else "Give"
        return (
            f"There is no change to find. {self._comparison(good, bad)} That is within the noise, "
            f"or under {self._least_ratio:g} times. {step} the suspect more of the script's work."
        )

    def _comparison(self, good: Probe, bad: Probe) -> str:
        low, high = (self._metric.show(median(self._metric.samples(e.runs))) for e in (good, bad))
        return f"It takes {low} with {good.name}, and {high} with {bad.name}."


def _cannot_measure(probe: Probe) -> str:
    hint = " To search for that failure, leave out --metric." if probe.failures else ""
    return f"Only a run that passes can be measured, but {probe.name} gives {probe.summary}.{hint}"
