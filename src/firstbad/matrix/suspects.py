"""Which cells of a case with a metric to compare. Their own samples only raise a suspicion."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from firstbad.model.metrics import LEAST_RATIO
from firstbad.results.cells import Cell
from firstbad.results.facts import Comparison
from firstbad.results.slowdowns import compared_steps, confirmed_steps, measured_neighbours
from firstbad.results.steps import Step, comparable
from firstbad.search.samples import level

SUSPECT_GAP = math.log(LEAST_RATIO) / 2  # A few noisy runs can hide half of a real step.

Subjects = tuple[str, ...]


class Suspects:
    def __init__(
        self, recorded: Iterable[Comparison], compare: Callable[[Step], Comparison | None]
    ) -> None:
        self._compare = compare
        self._known: dict[Subjects, Comparison] = {
            each.subjects: each for each in sorted(recorded, key=lambda each: each.date)
        }
        self._tried: set[Subjects] = set()

    @property
    def comparisons(self) -> list[Comparison]:
        return list(self._known.values())

    def confirm(self, evidence: Callable[[], Sequence[Cell]]) -> list[Step]:
        """Compare every suspect, and return the most exact of the steps that are confirmed."""
        while due := [step for group in comparable(evidence()) for step in self._due(group)]:
            for step in due:
                if (subjects := subjects_of(step)) not in self._tried:
                    self._tried.add(subjects)
                    if found := self._compare(step):
                        self._known[found.subjects] = found
        compared = (compared_steps(group, self.comparisons) for group in comparable(evidence()))
        return [step for steps in compared for step in confirmed_steps(steps)]

    def _due(self, group: Sequence[Cell]) -> Iterator[Step]:
        confirmed = [s for s in compared_steps(group, self.comparisons) if s.is_confirmed]
        # A step within a confirmed one may be its cause. One beside it shows what else it needs.
        suspects = (
            step
            for step in measured_neighbours(group)
            if _looks_uneven(step) or any(map(step.explains, confirmed))
        )
        return (step for step in (*confirmed, *suspects) if not self._is_settled(step))

    def _is_settled(self, step: Step) -> bool:
        """A comparison is made again once either of its cells has been measured again."""
        subjects = subjects_of(step)
        known = self._known.get(subjects)
        is_fresh = known is not None and known.date >= max(step.before.date, step.after.date)
        return is_fresh or subjects in self._tried


def subjects_of(step: Step) -> Subjects:
    return tuple(c.measurement.subject for c in (step.before, step.after) if c.measurement)


def _looks_uneven(step: Step) -> bool:
    before, after = step.before.measurement, step.after.measurement
    assert before and after
    # Another day's load can hide a step, as well as feign one.
    is_unlike = before.metric == "time" and step.before.date[:10] != step.after.date[:10]
    return is_unlike or abs(level(after.samples) - level(before.samples)) > SUSPECT_GAP
