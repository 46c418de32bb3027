"""Steps between two cells that both pass, where one is slower or larger than the other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from firstbad.model.metrics import METRICS
from firstbad.model.revisions import pins_order
from firstbad.results.cells import Cell
from firstbad.results.facts import Comparison, Figures
from firstbad.results.steps import Step, most_exact, neighbours


@dataclass(frozen=True)
class ComparedStep(Step):
    """Its figures are the comparison's. The cells' own may be from different days."""

    comparison: Comparison

    @property
    def figures(self) -> Figures:
        before, after = self.comparison.before, self.comparison.after
        return Figures.of(METRICS[before.metric], before.samples, after.samples)

    @property
    def kind(self) -> Literal["regression", "fix"]:
        is_worse = self.comparison.after.figure > self.comparison.before.figure
        return "regression" if is_worse else "fix"

    @property
    def is_confirmed(self) -> bool:
        return self.comparison.confirmed


def measured_neighbours(group: Sequence[Cell]) -> Iterator[Step]:
    """A cell that fails has no measurement, so those on either side of it are neighbours."""
    cells = sorted((c for c in group if c.measurement), key=lambda cell: pins_order(cell.factors))
    for low, high in neighbours(cells) if cells else ():
        yield Step(cells[low], cells[high])


def compared_steps(group: Sequence[Cell], comparisons: Iterable[Comparison]) -> list[ComparedStep]:
    """The comparisons of which both sides are still cells of this group."""
    cells = {cell.measurement.subject: cell for cell in group if cell.measurement}
    steps = [
        ComparedStep(cells[each.before.subject], cells[each.after.subject], each)
        for each in (comparisons if cells else ())
        if each.before.subject in cells and each.after.subject in cells
    ]
    return sorted(steps, key=lambda s: (pins_order(s.after.factors), pins_order(s.before.factors)))


def confirmed_steps(compared: Sequence[ComparedStep]) -> list[ComparedStep]:
    """The most exact. A wide step stands until a step within it is confirmed."""
    confirmed = [step for step in compared if step.is_confirmed]
    return [
        step
        for kind in ("regression", "fix")
        for step in most_exact(each for each in confirmed if each.kind == kind)
    ]
