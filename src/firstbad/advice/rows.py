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
        self._cases: set[str] = set()
        for row in rows:
            self._cases |= {*row.passed, *row.failed}
            self._exact[pins_order(row.pins)].append(row)
            self._by_lead[order(row.pins[summary.lead])].append(row)

    def find(self, pins: Pins, python: str | None) -> list[Match]:
        """The rows with these pins and, for the cases that they lack, what near ones agree on."""
        exact = _on_python(self._exact.get(pins_order(pins), []), python)
        judged = {case for row in exact for case in (*row.passed, *row.failed)}
        is_whole = judged >= self._cases or any(row.unusable for row in exact)
        return [
            *map(Match, exact),
            *([] if exact and is_whole else self._near(pins, python, judged)),
        ]

    def _near(self, pins: Pins, python: str | None, judged: set[str]) -> list[Match]:
        groups = defaultdict(list)
        for row in self._by_lead.get(order(pins[self._summary.lead]), ()):
            if not row.unusable and (differs := self._differences(row, pins)):
                groups[differs, row.platform, row.virtual_gpu].append(row)
        found = []
        known: dict[object, set[str]] = defaultdict(judged.copy)  # for each kind of machine
        for (differs, *machine), rows in sorted(groups.items(), key=lambda each: len(each[0][0])):
            row = self._agreed(_on_python(rows, python), differs, known[*machine])
            known[*machine] |= {*row.passed, *row.failed}
            found.append(Match(row, differs, tuple(a for a in differs if pins[a] != ABSENT)))
        return found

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

    def _agreed(self, rows: list[Row], differs: tuple[str, ...], judged: set[str]) -> Row:
        summary = self._summary

        def is_unaffected(case: str) -> bool:
            return case not in judged and set(differs).isdisjoint(summary.facts(case).imports)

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
