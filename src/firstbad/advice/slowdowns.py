"""Slowdowns and growth in memory. The case still passes, so each is a note and never a fault."""

from collections.abc import Iterator, Sequence

from firstbad.advice.assessment import Installation
from firstbad.advice.summary import Slowdown, Summary
from firstbad.model.metrics import METRICS
from firstbad.model.revisions import ABSENT, PYTHON, Pins, order
from firstbad.results.cells import Cell
from firstbad.results.changes import find_changes
from firstbad.results.facts import Change, Comparison


def find_slowdowns(cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> Iterator[Slowdown]:
    changes = find_changes((cell for cell in cells if cell.measurement), comparisons=comparisons)
    for change in changes:
        if change.metric is None or change.kind != "regression":
            continue
        fixes = [
            _arrived(fix)
            for fix in changes
            if (fix.kind, fix.case, fix.machine) == ("fix", change.case, change.machine)
            and order(_arrived(fix).get(change.package, ABSENT)) > order(change.after)
        ]
        yield Slowdown(
            case=change.case,
            figures=change.metric,
            since=_arrived(change),
            until=min(fixes, key=lambda pins: order(pins[change.package]), default={}),
            only_with=change.only_with,
            platform=change.platform,
            stand_in=change.stand_in,
        )


def slowdowns_of(summary: Summary, mine: Installation) -> list[Slowdown]:
    pins = mine.pins | ({PYTHON: mine.python} if mine.python else {})

    def has_reached(versions: Pins) -> bool:
        return all(order(pins.get(name, ABSENT)) >= order(v) for name, v in versions.items())

    return [
        each
        for each in summary.slowdowns or ()
        if has_reached(each.since)
        and not (each.until and has_reached(each.until))
        and all(order(pins.get(n, ABSENT)) in map(order, vs) for n, vs in each.only_with.items())
    ]


def sentence(slowdown: Slowdown) -> str:
    figures, metric = slowdown.figures, METRICS[slowdown.figures.name]
    where = f"{'a stand-in, on ' if slowdown.stand_in else ''}{slowdown.platform}"
    ending = f" It improved in {_named(slowdown.until)}." if slowdown.until else ""
    return (
        f"{slowdown.case} became {figures.ratio:.1f} times {metric.worse} with "
        f"{_named(slowdown.since)} ({metric.show(figures.before)} to {metric.show(figures.after)}, "
        f"measured on {where}).{ending}"
    )


def _arrived(change: Change) -> Pins:
    return {change.package: change.after} | {n: span[1] for n, span in change.together.items()}


def _named(pins: Pins) -> str:
    return " and ".join(f"{name} {version}" for name, version in pins.items())
