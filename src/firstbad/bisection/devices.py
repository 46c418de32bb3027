"""Where an axis is simulated, a case has two histories: with the simulator, and without it."""

from collections.abc import Callable, Sequence

from firstbad.bisection.answer import Bisection
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.bounds import Bound, Pinned
from firstbad.bisection.describe import FollowUp
from firstbad.bisection.other_device import describe_control, fails_only_on_simulator
from firstbad.bisection.probes import Probes
from firstbad.bisection.search import search
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, PYTHON, packages
from firstbad.results.cells import Cell

PLAIN, SIMULATED = False, True


def search_devices(
    open_probes: Callable[[bool], Probes],
    package: str | None,
    good: Bound | None,
    bad: Bound | None,
    recorded: Sequence[Cell],
    follow_up: FollowUp,
) -> Bisection:
    """Search the likelier device, and then the other if that gave no answer, or only half of it."""
    probes = {device: open_probes(device) for device in (PLAIN, SIMULATED)}
    devices = _devices(probes[PLAIN], package, (good, bad))
    answers: dict[bool, Bisection] = {}
    unexplained: list[Boundary] = []

    def compare(attempt: Attempt, found: list[Boundary]) -> None:
        if attempt.probes is probes[SIMULATED]:
            attempt.remarks += dict.fromkeys(map(describe_control, found))
        elif SIMULATED in devices:
            unexplained.extend(filter(fails_only_on_simulator, found))

    def search_on(device: bool, thorough: bool) -> Bisection:
        hints = [cell for cell in recorded if bool(cell.simulator) == device]
        answers[device] = search(
            probes[device], package, good, bad, hints, compare, thorough, follow_up
        )
        return answers[device]

    # Releases that the matrix does not list are many, so they wait until both have had a look.
    has_two_rounds = len(devices) > 1 and good is None and bad is None
    rounds = (False, True) if has_two_rounds else (True,)
    for device, thorough in ((device, thorough) for thorough in rounds for device in devices):
        if search_on(device, thorough).changes:
            break
    if unexplained:
        search_on(SIMULATED, thorough=False)
    return _merged(answers)


def _devices(probes: Probes, package: str | None, ends: Sequence[Bound | None]) -> list[bool]:
    space, axis = probes.space, probes.space.planner.rules.simulated_axis
    if axis is None:
        return [PLAIN]
    pinned = [end.pins for end in ends if isinstance(end, Pinned)]
    compares = {
        "--metric": probes.options.metric,
        "--compare-output": probes.options.compare_output,
    }
    needs_real = next((option for option, is_on in compares.items() if is_on), None)
    if space.simulates or package == axis or any(axis in packages(pins) for pins in pinned):
        if needs_real:
            raise UsageError(f"{needs_real}: {axis} is simulated here, so its numbers are not real")
        return [SIMULATED]
    # Pins beyond the axes describe a whole environment, and the axis is not in it.
    open_to_it = {*space.axes, PYTHON} - {axis}
    names = {space.axis_for(name) for pins in pinned for name in pins}
    is_left_out = axis in space.options.absent or not names <= open_to_it
    if is_left_out or needs_real or not space.case.settings.simulate:
        return [PLAIN]
    is_reported_with_it = any(
        report.verdict != "pass" and report.pins.get(axis, ABSENT) != ABSENT
        for report in space.case.settings.reports
    )
    return [SIMULATED, PLAIN] if is_reported_with_it else [PLAIN, SIMULATED]


def _merged(answers: dict[bool, Bisection]) -> Bisection:
    """The simulator's answer comes first, since it stands for the machine that the user has."""
    if len(answers) == 1:
        return next(iter(answers.values()))
    simulated, plain = answers[SIMULATED], answers[PLAIN]
    # What holds on both devices, such as a hint, is said once, after the facts of both.
    only_plain = [remark for remark in plain.remarks if remark not in simulated.remarks]
    remarks = [*only_plain, *simulated.remarks]
    if simulated.changes:  # The remarks on its controls are needless beside a whole answer.
        remarks = plain.remarks if plain.changes else simulated.remarks
    first = simulated if simulated.changes else plain
    counts = ("environments", "checks", "runs", "cached_runs")
    totals = {name: getattr(simulated, name) + getattr(plain, name) for name in counts}
    changes = [*simulated.changes, *plain.changes]
    return first.model_copy(update=totals | {"changes": changes, "remarks": remarks})
