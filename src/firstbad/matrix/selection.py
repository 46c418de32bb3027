"""Which combinations a run of the matrix covers."""

from collections.abc import Sequence

from firstbad.config import combinations
from firstbad.config.matrix import Matrix
from firstbad.envs.catalog import Catalog
from firstbad.errors import UsageError, did_you_mean
from firstbad.model.revisions import ABSENT, Pins, label, order

LARGE_WHEEL = 1_000_000


def choose(matrix: Matrix, catalog: Catalog, *, full: bool, only: Pins) -> list[Pins]:
    """Before any exclude rule."""
    chosen = combinations.declared(matrix)
    if full:
        releases = {axis: [r.version for r in catalog.releases(axis)] for axis in matrix.axes}
        chosen = combinations.distinct([*chosen, *combinations.full(matrix, releases)])
    for axis, version in only.items():
        if axis not in matrix.axes:
            raise UsageError(f"--only: {axis!r} is not an axis; {did_you_mean(axis, matrix.axes)}")
        spelled = catalog.spell(axis, version, "--only")
        chosen = [pins for pins in chosen if order(pins[axis]) == order(spelled)]
    if not chosen:
        raise UsageError(f"--only: the matrix has no combination {label(only)}; see --dry-run")
    return chosen


def by_largest_wheel(chosen: Sequence[Pins], catalog: Catalog) -> list[Pins]:
    """Sorted so that combinations which share a large wheel are neighbours, on any machine."""

    def weight(axis: str) -> int:
        newest = max((pins[axis] for pins in chosen), key=order)
        release = None if newest == ABSENT else catalog.find(axis, newest)
        return (
            max((file.size for file in release.files), default=0) // LARGE_WHEEL if release else 0
        )

    axes = sorted(chosen[0], key=weight, reverse=True) if chosen else []
    return sorted(chosen, key=lambda pins: [order(pins[axis]) for axis in axes])


def shard(chosen: Sequence[Pins], catalog: Catalog, index: int, count: int) -> list[Pins]:
    """Shard `index` of `count`, from 1. Sizes differ by one at most."""
    ordered = by_largest_wheel(chosen, catalog)
    return ordered[(index - 1) * len(ordered) // count : index * len(ordered) // count]
