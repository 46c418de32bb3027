"""Finding the runs that speak for a combination."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from firstbad.advice.summary import Row, Summary
from firstbad.model.revisions import ABSENT, Pins, order, pins_order


@dataclass(frozen=True)
class Match:
    row: Row
    differs: tuple[str, ...] = ()  # the axes on which the row is not what was asked for
    other_versions: tuple[str, ...] = ()  # those of them that were not simply left out


class RowIndex:
    def __init__(self, summary: Summary, rows: Iterable[Row]) -> None:
        self._summary = summary
        self._exact: dict[object, list[Row]] = defaultdict(list)
        self._by_lead: dict[object, list[Row]] = defaultdict(list)
        for row in rows:
            self._exact[pins_order(row.pins)].append(row)
            self._by_lead[order(row.pins[summary.lead])].append(row)

    def find(self, pins: Pins, python: str | None) -> list[Match]:
        """The rows with these pins. Failing that, what the nearest rows agree on."""
        if exact := self._exact.get(pins_order(pins)):
            return [Match(row) for row in _on_python(exact, python)]
        near = [
            Match(row, differs)
            for row in self._by_lead.get(order(pins[self._summary.lead]), ())
            if not row.unusable and (differs := self._differences(row, pins))
        ]
        fewest = min((len(match.differs) for match in near), default=0)
        groups = defaultdict(list)
        for match in near:
            if len(match.differs) == fewest:
                groups[match.differs, match.row.platform, match.row.virtual_gpu].append(match.row)
        return [
            Match(
                self._agreed(_on_python(rows, python), differs),
                differs,
                other_versions=tuple(axis for axis in differs if pins[axis] != ABSENT),
            )
            for (differs, _, _), rows in groups.items()
        ]

    def _differences(self, row: Row, pins: Pins) -> tuple[str, ...]:
        """Nothing, if the row differs in a way that could well change any verdict."""
        summary = self._summary
        differs = tuple(axis for axis in pins if order(pins[axis]) != order(row.pins[axis]))

        def is_minor(axis: str) -> bool:
            if pins[axis] == ABSENT:
                return axis not in summary.gpu_axes
            if row.pins[axis] == ABSENT and axis in summary.gpu_axes:
                return False
            return axis in summary.companions

        return differs if all(map(is_minor, differs)) else ()

    def _agreed(self, rows: list[Row], differs: tuple[str, ...]) -> Row:
        summary = self._summary

        def is_unaffected(case: str) -> bool:
            return set(differs).isdisjoint(summary.facts(case).imports)

        passed = {case for row in rows for case in row.passed if is_unaffected(case)}
        failed = {c: how for row in rows for c, how in row.failed.items() if is_unaffected(c)}
        # Another release of a GPU plugin has other kernels, so no pass carries over to it.
        is_same_device = set(differs).isdisjoint(summary.gpu_axes)
        agreed = {
            "passed": sorted(passed - failed.keys()) if is_same_device else [],
            "failed": {case: how for case, how in failed.items() if case not in passed},
        }
        return rows[-1].model_copy(update=agreed)


def _on_python(rows: list[Row], python: str | None) -> list[Row]:
    """Where a combination ran on that Python, what it did on others is beside the point."""
    return [row for row in rows if python and row.python == python] or rows
