"""Which combinations a run of the matrix covers."""

from collections.abc import Sequence

from firstbad.config import combinations, values
from firstbad.config.matrix import Matrix
from firstbad.config.pinfiles import split_pins
from firstbad.envs.catalog import Catalog
from firstbad.errors import UsageError, did_you_mean
from firstbad.model.revisions import ABSENT, PYTHON, Pins, label, order

LARGE_WHEEL = 1_000_000


def choose(
    matrix: Matrix, declared: list[Pins], catalog: Catalog, only: str, *, full: bool
) -> list[Pins]:
    """Before any exclude rule."""
    chosen = declared
    if full:
        releases = {axis: [r.version for r in catalog.releases(axis)] for axis in matrix.axes}
        chosen = combinations.distinct([*chosen, *combinations.full(matrix, releases)])
    with values.blaming("--only"):
        wanted = {
            name: _version(name, text, matrix, catalog, chosen) for name, text in split_pins(only)
        }
    chosen = [p for p in chosen if all(order(p[f]) == order(v) for f, v in wanted.items())]
    if not chosen:
        raise UsageError(f"--only: the matrix has no combination {label(wanted)}; see --dry-run")
    return chosen


def _version(factor: str, text: str, matrix: Matrix, catalog: Catalog, rows: list[Pins]) -> str:
    if factor not in matrix.factors:
        raise ValueError(f"{factor!r} is not an axis; {did_you_mean(factor, matrix.factors)}")
    if factor == PYTHON:
        return values.python_version(text)
    if values.is_latest(text) and matrix.installs_project:
        return max((pins[factor] for pins in rows), key=order)
    if values.is_latest(text):
        return catalog.latest(factor, "--only")
    version = values.version(text, (ABSENT,))
    return version if version == ABSENT else catalog.normalise(factor, version, "--only")


def by_largest_wheel(chosen: Sequence[Pins], catalog: Catalog) -> list[Pins]:
    """Sorted so that combinations which share a large wheel are neighbours, on any machine."""

    def weight(axis: str) -> int:
        newest = max((pins[axis] for pins in chosen), key=order)
        release = catalog.find(axis, newest) if axis != PYTHON and newest != ABSENT else None
        return max(file.size for file in release.files) // LARGE_WHEEL if release else 0

    axes = sorted(chosen[0], key=weight, reverse=True) if chosen else []
    return sorted(chosen, key=lambda pins: [order(pins[axis]) for axis in axes])


def shard(chosen: Sequence[Pins], catalog: Catalog, index: int, count: int) -> list[Pins]:
    """Shard `index` of `count`, from 1. Sizes differ by one at most."""
    ordered = by_largest_wheel(chosen, catalog)
    return ordered[(index - 1) * len(ordered) // count : index * len(ordered) // count]
