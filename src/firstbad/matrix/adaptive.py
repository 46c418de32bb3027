"""`matrix --adaptive`: run the cells that find the boundaries, and infer the rest."""

from collections.abc import Callable, Mapping, Sequence

from firstbad.config.case import Case
from firstbad.config.matrix import Matrix
from firstbad.model.revisions import ABSENT, PAIRED, Pins, label, order
from firstbad.model.runs import now
from firstbad.results.cells import Record
from firstbad.results.steps import state
from firstbad.search.grid import Point, State, survey

Work = list[tuple[Pins, list[Case]]]


def fill(
    matrix: Matrix,
    chosen: Sequence[Pins],
    cases: Sequence[Case],
    measure: Callable[[Work], Sequence[Record]],
    already: Work,
) -> list[Record]:
    """Measure what the search asks for, and return the inferred cells."""
    grid = _coordinates(matrix, chosen)
    points = {label(pins): point for point, pins in grid.items()}
    measured: dict[str, dict[Point, Record]] = {case.name: {} for case in cases}
    work = already
    while True:
        for record in measure(work):
            measured[record.case][points[label(record.pins)]] = record
        surveys = {name: survey(grid, _states(records)) for name, records in measured.items()}
        wanted = sorted({point for result in surveys.values() for point in result.wanted})
        work = [(grid[p], [c for c in cases if p in surveys[c.name].wanted]) for p in wanted]
        if not work:
            return [
                _inferred(measured[name][model], grid[point])
                for name, result in surveys.items()
                for point, model in result.inferred.items()
            ]


def _states(records: Mapping[Point, Record]) -> dict[Point, State]:
    return {
        point: (state(cell), cell.setting) if cell.is_judged and not cell.is_intermittent else None
        for point, cell in records.items()
    }


def _coordinates(matrix: Matrix, chosen: Sequence[Pins]) -> dict[Point, Pins]:
    """A paired version is one coordinate however it varies, so a paired matrix is a dense grid."""

    def value(pins: Pins, axis: str) -> str:
        package = matrix.package(axis)
        is_paired = PAIRED in matrix.axes[axis] and pins[axis] != ABSENT
        return (
            PAIRED
            if is_paired and pins[axis] == package.paired_with(pins[matrix.lead])
            else pins[axis]
        )

    ranks = {
        axis: {v: n for n, v in enumerate(sorted({value(p, axis) for p in chosen}, key=order))}
        for axis in matrix.axes
    }
    return {tuple(ranks[axis][value(pins, axis)] for axis in ranks): pins for pins in chosen}


def _inferred(model: Record, pins: Pins) -> Record:
    shared = {"case", "platform", "verdict", "signature", "stand_in", "short", "revision", "python"}
    return Record(
        **model.model_dump(include=shared),
        pins=pins,
        machine=model.machine,
        installed_as=model.installed_as if model.stand_in else {},
        evidence="inferred",
        reason="not run: it lies between cells that agree",
        date=now(),
    )
