"""A ruler calls an environment good or bad by a measurement, where an oracle goes by a failure."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from firstbad.model.metrics import Metric
from firstbad.model.runs import Run
from firstbad.search.samples import Noise, Samples, is_close, level


@dataclass
class Ruler:
    metric: Metric
    threshold: float  # as a logarithm
    seen: dict[str, Samples] = field(default_factory=dict)  # by environment, to tell the noise

    def needs_more(self, environment: str, runs: Sequence[Run]) -> bool:
        if not all(run.passed for run in runs):
            return False
        samples = self.seen[environment] = self.metric.samples(runs)
        return not samples or is_close(samples, self.threshold, Noise.of(self.seen.values()))

    def judge(self, runs: list[Run]) -> list[Run]:
        """All alike, since one slow run among quick ones is noise, and not a rare failure."""
        if failures := [run for run in runs if not run.passed]:
            return failures[:1] * len(runs)
        samples = self.metric.samples(runs)
        if samples and level(samples) > self.threshold:
            return [
                Run(verdict="wrong", signature=self.metric.worse, duration=runs[-1].duration)
            ] * len(runs)
        return runs
