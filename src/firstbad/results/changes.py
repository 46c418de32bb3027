"""The list of changes: which version of which package introduced or fixed each failure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from firstbad.model.metrics import METRICS
from firstbad.model.revisions import ABSENT, between, order, pins_order
from firstbad.results.cells import Cell, python_series
from firstbad.results.facts import Cause, Change, Comparison, History
from firstbad.results.slowdowns import ComparedStep, compared_steps, confirmed_steps
from firstbad.results.steps import Step, comparable, find_steps, state

Pin = tuple[str, str]


def find_changes(
    cells: Iterable[Cell],
    histories: Iterable[History] = (),
    causes: Sequence[Cause] = (),
    comparisons: Sequence[Comparison] = (),
) -> list[Change]:
    releases = {history.package: list(history.dates) for history in histories}
    changes = {}
    for group in comparable(cells):
        compared = compared_steps(group, comparisons)
        steps = [*find_steps(group), *confirmed_steps(compared)]
        for step in sorted(steps, key=lambda step: pins_order(step.after.factors)):
            change = _describe(step, group, releases)
            if isinstance(step, ComparedStep):
                change.metric = step.figures
                change.signature = METRICS[change.metric.name].worse
                change.only_with = {} if change.together else _only_confirmed_with(step, compared)
            else:
                change.only_with = {} if change.together else _only_with(step, group)
                change = _with_cause(change, step.after.run_under.revision, causes)
            # Cells with no shell on record are in several groups, so a change may be met twice.
            changes[change.model_dump_json()] = change
    return list(changes.values())


def _describe(step: Step, group: Sequence[Cell], releases: Mapping[str, list[str]]) -> Change:
    (package, (before, after)), *together = step.moved.items()
    known = {*releases.get(package, ()), *(cell.factors[package] for cell in group)}
    return Change(
        case=step.after.case,
        kind=step.kind,
        package=package,
        before=before,
        after=after,
        untested=[] if before == ABSENT else between(known, before, after),
        together=dict(together),
        verdicts=(step.before.word, step.after.word),
        signature=step.failing.signature,
        platform=step.after.platform,
        machine=step.after.machine.id,
        python=step.after.python_series,
        installed_as=step.after.installed_as,
        stand_in=step.after.stand_in,
        evidence="simulated" if step.after.simulator else "measured",
        simulator=step.after.simulator,
        intermittent=step.failing.is_intermittent,
        confirmed=step.is_confirmed,
    )


def _only_with(step: Step, group: Sequence[Cell]) -> dict[str, list[str]]:
    """The versions of other axes that the change needs, where it does not show with all of them."""
    ((package, span),) = step.moved.items()
    lines: dict[tuple[Pin, ...], dict[str, object]] = defaultdict(dict)
    for cell in group:
        if cell.factors[package] in span:
            others = tuple((axis, v) for axis, v in cell.factors.items() if axis != package)
            lines[others][cell.factors[package]] = state(cell)
    same = dict(zip(span, (state(step.before), state(step.after)), strict=True))
    failing = step.failing.factors[package]
    tried = {
        pin
        for others, states in lines.items()
        if len(states) == 2 or states.get(failing, same[failing]) != same[failing]
        for pin in others
    }
    shown = {pin for others, states in lines.items() if states == same for pin in others}
    return _needed(shown, tried)


def _only_confirmed_with(
    step: ComparedStep, compared: Sequence[ComparedStep]
) -> dict[str, list[str]]:
    """The same for a metric, where only a comparison can say that a change does not show."""
    shown, tried = set(), set()
    for other in (other for other in compared if other.moved == step.moved):
        pins = {pin for pin in other.after.factors.items() if pin[0] not in step.moved}
        tried |= pins
        if other.is_confirmed and other.kind == step.kind:
            shown |= pins
    return _needed(shown, tried)


def _needed(shown: set[Pin], tried: set[Pin]) -> dict[str, list[str]]:
    return {
        axis: sorted((version for name, version in shown if name == axis), key=order)
        for axis in sorted({axis for axis, _ in tried - shown})
    }


def _with_cause(change: Change, revision: str, causes: Sequence[Cause]) -> Change:
    for cause in causes:
        traced = cause.change
        if (
            (cause.revision, traced.case, traced.machine) == (revision, change.case, change.machine)
            and traced.simulator == change.simulator
            and python_series(traced.python) == change.python
            and traced.via == {change.package: (change.before, change.after)}
        ):
            change.cause = {traced.package: (traced.before, traced.after)} | traced.together
    return change
