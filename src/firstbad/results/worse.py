"""`matrix --fail-on-new`: failures that are neither declared as known nor on record."""

from collections import defaultdict
from collections.abc import Iterable

from firstbad.model.revisions import Pins, order, pins_order
from firstbad.results.cells import Cell


class Baseline:
    """Outdated cells count too: an edit to the code must not excuse the failure that it brings."""

    def __init__(self, recorded: Iterable[Cell]) -> None:
        self._by_kind = defaultdict(list)
        for cell in recorded:
            if cell.verdict != "not-run":
                self._by_kind[_kind(cell)].append(cell)

    def passed_on(self, cell: Cell) -> Pins | None:
        """Where a cell that no longer passes did pass."""
        nearest = _nearest(cell, self._by_kind[_kind(cell)]) if cell.failed else None
        if nearest is None:
            return None
        return nearest.factors if nearest.verdict == "pass" else nearest.passed_on

    def unaccepted(self, cell: Cell) -> list[str]:
        """What failed in a cell and has not been accepted, even if it has never passed."""
        alike = (c for c in self._by_kind[_kind(cell)] if c.python_series == cell.python_series)
        nearest = _nearest(cell, alike)
        if nearest is None or (nearest.passed_on and not nearest.new_failures):
            return cell.failed
        accepted = set(nearest.failed) - set(nearest.new_failures)
        return [name for name in cell.failed if name not in accepted]


def is_new_failure(cell: Cell) -> bool:
    return bool(cell.failed and (cell.passed_on or cell.new_failures))


def _nearest(cell: Cell, recorded: Iterable[Cell]) -> Cell | None:
    """The same cell or, for a new release, the newest one below it.

    A scheduled run seldom gets the same chip twice, so one of the same platform will do if it must.
    """
    older = [
        old
        for old in recorded
        if all(order(v) <= order(cell.factors[name]) for name, v in old.factors.items())
    ]
    own = [old for old in older if old.machine == cell.machine]
    return max(own or older, key=lambda old: pins_order(old.factors), default=None)


def _kind(cell: Cell) -> object:
    _, python = cell.table
    machine = cell.platform, cell.machine.virtual_gpu, cell.simulator
    return cell.case, cell.short, tuple(cell.factors), machine, python
