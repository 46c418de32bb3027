"""`matrix --fail-on-new`: cells that used to pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from firstbad.model.revisions import order, pins_order
from firstbad.results.cells import Cell


def worsened(cells: Iterable[Cell], recorded: Iterable[Cell]) -> Iterator[tuple[Cell, Cell]]:
    """Each with the recorded cell that it is held against.

    That is the same cell or, for a new release, the newest one below it. A scheduled run seldom
    gets the same chip twice, so failing a record of this machine, one of its platform will do.
    """
    by_kind = defaultdict(list)
    for cell in recorded:
        if cell.verdict != "not-run":
            by_kind[_kind(cell)].append(cell)
    for cell in (cell for cell in cells if cell.verdict not in ("pass", "not-run")):
        older = [
            old
            for old in by_kind[_kind(cell)]
            if all(order(version) <= order(cell.pins[axis]) for axis, version in old.pins.items())
        ]
        own = [old for old in older if old.machine == cell.machine]
        baseline = max(own or older, key=lambda old: pins_order(old.pins), default=None)
        if baseline and baseline.verdict == "pass":
            yield cell, baseline


def _kind(cell: Cell) -> object:
    return cell.case, tuple(cell.pins), cell.platform, cell.machine.virtual_gpu, cell.setting[1]
