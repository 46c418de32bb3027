"""Rows of a table that agree, merged into ranges of versions."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import NamedTuple

from firstbad.model.revisions import ABSENT, order


class Row(NamedTuple):
    versions: tuple[tuple[str, ...], ...]  # of each axis, oldest first
    marks: tuple[str, ...]


def version_range(versions: Iterable[str], joint: str = " to ") -> str:
    oldest, *others = sorted(set(versions), key=order)
    return f"{oldest}{joint}{others[-1]}" if others else oldest


def merged_rows(rows: list[Row]) -> list[Row]:
    """No merged row covers a combination that was tested with another result."""
    follow_the_first_axis = len({row.versions[0] for row in rows}) == len(rows)
    if follow_the_first_axis:
        runs = groupby(rows, lambda row: (row.marks, [ABSENT in axis for axis in row.versions]))
        return [_joined(list(run)) for _, run in runs]
    for axis in reversed(range(len(rows[0].versions))):
        rows = _merged_along(axis, rows)
    return rows


def _merged_along(axis: int, rows: list[Row]) -> list[Row]:
    tested = sorted({version for row in rows for version in row.versions[axis]}, key=order)
    previous = {new: old for old, new in pairwise(tested) if old != ABSENT}
    runs: list[list[Row]] = []
    by_end: dict[object, list[Row]] = {}
    for row in rows:
        rest = row.marks, row.versions[:axis], row.versions[axis + 1 :]
        run = by_end.pop((rest, previous.get(row.versions[axis][0])), [])
        if not run:
            runs.append(run)
        run.append(row)
        by_end[rest, row.versions[axis][-1]] = run
    return [_joined(run) for run in runs]


def _joined(run: list[Row]) -> Row:
    axes = zip(*(row.versions for row in run), strict=True)
    versions = (sorted({v for each in axis for v in each}, key=order) for axis in axes)
    return Row(tuple(map(tuple, versions)), run[0].marks)
