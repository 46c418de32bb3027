"""Neighbouring cells of one case that differ: the raw material of the list of changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

from firstbad.model.revisions import order, pins_order
from firstbad.model.signatures import without_numbers, without_versions
from firstbad.results.cells import Cell


def state(cell: Cell) -> tuple[str, str]:
    """What must differ for a change: not how a hang was caught, nor a wrong result's values."""
    if cell.verdict == "wrong":
        return cell.verdict, without_numbers(cell.signature)
    return cell.verdict, without_versions(cell.signature) if cell.verdict == "crash" else ""


@dataclass(frozen=True)
class Step:
    before: Cell
    after: Cell

    @cached_property
    def moved(self) -> dict[str, tuple[str, str]]:
        spans = {
            axis: (version, self.after.factors[axis])
            for axis, version in self.before.factors.items()
        }
        return {axis: span for axis, span in spans.items() if order(span[0]) != order(span[1])}

    @property
    def kind(self) -> Literal["regression", "fix", "changed"]:
        if self.before.verdict == "pass":
            return "regression"
        return "fix" if self.after.verdict == "pass" else "changed"

    @property
    def failing(self) -> Cell:
        return self.before if self.kind == "fix" else self.after

    @property
    def is_confirmed(self) -> bool:
        return min(self.before.runs, self.after.runs) > 1

    def explains(self, other: "Step") -> bool:
        """Whether this step, taken to be the same change, is at least as exact as the other."""
        return all(
            axis in other.moved
            and order(other.moved[axis][0]) <= order(before)
            and order(after) <= order(other.moved[axis][1])
            for axis, (before, after) in self.moved.items()
        )


AnyStep = TypeVar("AnyStep", bound=Step)


def comparable(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Judged cells, in groups that were run under the same conditions."""
    alike = defaultdict(list)
    for cell in cells:
        if cell.is_judged and not (cell.outdated or cell.overruled):
            alike[cell.table, cell.run_under, tuple(cell.factors)].append(cell)
    # A cell with no shell on record, such as a shard's, may be compared with those of any shell.
    groups, joined = {}, set()
    for key, group in alike.items():
        table, conditions, axes = key
        if conditions.shell:
            any_shell = (table, replace(conditions, shell=""), axes)
            joined.add(any_shell)
            group = [*alike.get(any_shell, ()), *group]
        groups[key] = group
    return [groups[key] for key in sorted(groups.keys() - joined)]


def find_steps(group: Sequence[Cell]) -> list[Step]:
    """The most exact steps within one group of comparable cells."""
    cells = sorted(group, key=lambda cell: pins_order(cell.factors))
    states = [state(cell) for cell in cells]
    if len(set(states)) < 2:
        return []
    alike = defaultdict(list)
    for low, high in neighbours(cells):
        if states[low] != states[high]:
            alike[states[low], states[high]].append(Step(cells[low], cells[high]))
    steps = [step for same in alike.values() for step in most_exact(same)]
    return sorted(steps, key=lambda step: pins_order(step.after.factors))


def most_exact(alike: Iterable[AnyStep]) -> list[AnyStep]:
    """Of steps that are taken to be the same change, those that no other explains."""
    distinct: dict[object, AnyStep] = {}
    for step in alike:
        distinct.setdefault(tuple(step.moved.items()), step)
    return [
        step
        for step in distinct.values()
        if not any(other is not step and other.explains(step) for other in distinct.values())
    ]


def neighbours(cells: Sequence[Cell]) -> Iterator[tuple[int, int]]:
    """Pairs of which the second is at least as new on every axis, with no cell in between.

    Sets of cells are bit masks, which keeps this quick on thousands of environments.
    """
    at_least: list[dict[str, int]] = []
    for axis in cells[0].factors:
        masks: dict[object, int] = defaultdict(int)
        for n, cell in enumerate(cells):
            masks[order(cell.factors[axis])] |= 1 << n
        newer, cumulative = 0, {}
        for version in sorted({cell.factors[axis] for cell in cells}, key=order, reverse=True):
            cumulative[version] = newer = newer | masks[order(version)]
        at_least.append(cumulative)

    def above(n: int) -> int:
        mask = -1
        for cumulative, version in zip(at_least, cells[n].factors.values(), strict=True):
            mask &= cumulative[version]
        return mask

    for low in range(len(cells)):
        rest = above(low) & ~(1 << low)
        while rest:
            high = (rest & -rest).bit_length() - 1
            yield low, high
            rest &= ~above(high)
