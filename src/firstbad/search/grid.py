"""Bisect a grid instead of filling it.

A box whose corners all agree is taken to agree throughout, once a spot check inside it does too.
Any other box is cut in two at a boundary. `survey` keeps no state: call it with what is known,
measure what it wants, and call it again until it wants nothing.
"""

import itertools
import random
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

Point = tuple[int, ...]
State = Hashable | None  # None: measured, but nothing may be inferred from it

CELLS_PER_SPOT_CHECK = 50


@dataclass
class Survey:
    wanted: set[Point] = field(default_factory=set)
    inferred: dict[Point, Point] = field(default_factory=dict)  # each with a corner like it


def survey(points: Iterable[Point], known: Mapping[Point, State]) -> Survey:
    result = Survey()
    boxes = [set(points)]
    while boxes:
        if (box := boxes.pop()) and (cut := _examine(box, known, result)):
            axis, last = cut
            boxes += [{p for p in box if p[axis] <= last}, {p for p in box if p[axis] > last}]
    return result


def _examine(
    box: set[Point], known: Mapping[Point, State], result: Survey
) -> tuple[int, int] | None:
    """Settle a box, or ask for points, or say where to cut it: an axis, and the last value kept."""
    spans = [sorted(set(values)) for values in zip(*box, strict=True)]
    wide = [axis for axis, span in enumerate(spans) if len(span) > 1]
    corners = set(itertools.product(*((span[0], span[-1]) for span in spans)))

    def halves(axis: int) -> tuple[int, int]:
        return axis, spans[axis][(len(spans[axis]) - 1) // 2]

    if not corners <= box:  # Pairings and exclusions leave holes.
        return halves(min(wide, key=lambda axis: len(spans[axis])))
    if unknown := corners - known.keys():
        result.wanted |= unknown
        return None
    if box <= known.keys():
        return None
    for corner, axis in itertools.product(sorted(corners), wide):
        opposite = (*corner[:axis], spans[axis][-1], *corner[axis + 1 :])
        if known[corner] != known[opposite]:
            edge = [
                p for v in spans[axis] if (p := (*corner[:axis], v, *corner[axis + 1 :])) in box
            ]
            high = next(n for n, p in enumerate(edge) if p in known and known[p] != known[corner])
            low = max(n for n in range(high) if edge[n] in known)
            if high - low == 1:
                return axis, edge[low][axis]
            result.wanted.add(edge[(low + high) // 2])
            return None

    model = min(corners)
    if known[model] is None:
        return halves(max(wide, key=lambda axis: len(spans[axis])))
    inside = sorted(box - corners)
    if odd := next((p for p in inside if p in known and known[p] != known[model]), None):
        axis = next(axis for axis in wide if spans[axis][0] < odd[axis] < spans[axis][-1])
        return axis, odd[axis]
    checks = 1 + len(inside) // CELLS_PER_SPOT_CHECK if len(inside) >= 4 else 0
    if unchecked := set(random.Random(str(spans)).sample(inside, checks)) - known.keys():
        result.wanted |= unchecked
    else:
        result.inferred |= {point: model for point in inside if point not in known}
    return None
