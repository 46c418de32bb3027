"""From a matrix to the combinations of versions that it declares."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from firstbad.config.matrix import Matrix, Package
from firstbad.errors import UsageError
from firstbad.model.revisions import (
    ABSENT,
    PAIRED,
    Pins,
    meets,
    order,
    pins_order,
    satisfies,
    series,
)

MAX_COMBINATIONS = 10_000

Values = Mapping[str, Sequence[str]]


def declared(matrix: Matrix) -> list[Pins]:
    """The product of the axes and of each include, in version order, before any exclude rule."""
    return _expand(matrix, [matrix.axes, *({**matrix.axes, **axes} for axes in matrix.include)])


def full(matrix: Matrix, releases: Values) -> list[Pins]:
    """Every combination of the given releases that the `full` and `near` rules allow."""
    values = {
        axis: [ABSENT] * (ABSENT in listed)
        + [version for version in releases[axis] if satisfies(version, matrix.package(axis).full)]
        for axis, listed in matrix.axes.items()
    }
    blocks = [
        {axis: _near(matrix.package(axis), lead, values[axis]) for axis in values}
        | {matrix.lead: [lead]}
        for lead in values[matrix.lead]
    ]
    return _expand(matrix, blocks)


def exclusion(matrix: Matrix, pins: Pins) -> str | None:
    """Why a rule of the matrix leaves this combination out, if one does."""
    for n, rule in enumerate(matrix.exclude):
        if meets(pins, rule.when):
            return rule.reason or f"excluded by exclude[{n}] in matrix.toml"
    return None


def distinct(combinations: Iterable[Pins]) -> list[Pins]:
    by_order = {pins_order(pins): pins for pins in combinations}
    return [by_order[key] for key in sorted(by_order)]


def _near(package: Package, lead: str, versions: list[str]) -> list[str]:
    if package.near is None:
        return versions
    paired = package.paired_with(lead)
    if paired == ABSENT:
        return [ABSENT]
    known = sorted({series(v) for v in [*versions, paired] if v != ABSENT}, key=order)
    last = known.index(series(paired))
    allowed = known[max(0, last - package.near) : last + 1]
    return [version for version in versions if version == ABSENT or series(version) in allowed]


def _expand(matrix: Matrix, blocks: Sequence[Values]) -> list[Pins]:
    size = sum(math.prod(len(set(values)) for values in block.values()) for block in blocks)
    if size > MAX_COMBINATIONS:
        raise UsageError(
            f"matrix.toml: axes: they make {size:,} combinations, and the limit is "
            f"{MAX_COMBINATIONS:,}; list fewer versions, or tie an axis to the first with a pairing"
        )
    return distinct(pins for block in blocks for pins in _product(matrix, block))


def _product(matrix: Matrix, block: Values) -> Iterator[Pins]:
    for versions in itertools.product(*(dict.fromkeys(block[axis]) for axis in matrix.axes)):
        yield {
            axis: matrix.package(axis).paired_with(versions[0]) if version == PAIRED else version
            for axis, version in zip(matrix.axes, versions, strict=True)
        }
