"""What a case's reports say of one combination."""

import re
from collections.abc import Sequence
from functools import cache

from firstbad.config.knowledge import Report
from firstbad.model.revisions import ABSENT, Pins, order, satisfies, specifier


def applies(report: Report, pins: Pins) -> bool:
    """A report that names no version applies to none."""
    names_a_version = any(version not in ("*", ABSENT) for version in report.pins.values())
    return names_a_version and all(_meets(report, pins, axis) for axis in report.pins)


def precedes(report: Report, pins: Pins) -> bool:
    """Whether the pins are what one gets by upgrading from the versions in the report."""
    others = [axis for axis in report.pins if not _meets(report, pins, axis)]
    return bool(others) and all(
        _is_past(pins.get(axis, ABSENT), report.pins[axis]) for axis in others
    )


def follows(report: Report, pins: Pins) -> bool:
    """Whether the report is about later releases of packages that the pins have."""
    has_all = all(_meets(report, pins, a) or order(pins.get(a)) for a in report.pins)
    return has_all and any(
        bounds and order(pins[axis]) < order(bounds[0])
        for axis, bounds in _bounds_of(report).items()
        if not _meets(report, pins, axis)
    )


def mends(later: Report, failure: Report) -> bool:
    """Whether a report of a pass is about versions past those of a failure."""
    starts = {
        axis: (bounds(condition) or [ABSENT if condition == ABSENT else "0"])[0]
        for axis, condition in later.pins.items()
    }
    return later.verdict == "pass" and precedes(failure, starts)


def latest(reports: Sequence[Report]) -> Report:
    """The one about the newest versions, and of those the most recent."""

    def recency(report: Report) -> tuple[object, str]:
        bounds = next(filter(None, _bounds_of(report).values()), [ABSENT])
        return order(bounds[-1]), report.date or ""

    return max(reports, key=recency)


@cache
def bounds(condition: str) -> list[str]:
    """The versions that a condition names, oldest first."""
    if condition == ABSENT:
        return []
    named = (re.sub(r"\.\*$", "", clause.version) for clause in specifier(condition))
    return sorted(named, key=order)


def _bounds_of(report: Report) -> dict[str, list[str]]:
    return {axis: bounds(condition) for axis, condition in report.pins.items()}


def _meets(report: Report, pins: Pins, axis: str) -> bool:
    return satisfies(pins.get(axis, ABSENT), report.pins[axis])


def _is_past(version: str, condition: str) -> bool:
    named = bounds(condition)
    has_an_end = bool(named) and not satisfies("9999", condition)
    return has_an_end and order(version) >= order(named[-1])
