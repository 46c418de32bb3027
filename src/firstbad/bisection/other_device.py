"""Run the two sides of a boundary again, with the simulator added or taken away."""

from firstbad.bisection.attempt import Boundary
from firstbad.bisection.probes import Probe
from firstbad.envs.planner import Day
from firstbad.model.revisions import ABSENT, order
from firstbad.search.boundary import Side
from firstbad.testing.oracles import SameFailure
from firstbad.text import shorten


def describe_control(found: Boundary) -> str:
    """For a boundary on the simulator: what the same two environments do without it."""
    rules = found.classifier.probes.space.planner.rules
    axis = rules.simulated_axis
    assert axis
    good, bad = (_twin(found, probe, axis, ABSENT) for probe in (found.passing, found.failing))
    without = f"Without {axis}{', on the CPU' if rules.package(axis).gpu else ''},"
    in_full = f"`--with {axis}==none` searches there."
    if good.always_passes and bad.always_passes:
        return f"{without} the script passes both before and after that release."
    if good.always_passes and bad.failures:
        return f"{without} the same release changes it too; {in_full}"
    if bad.always_passes and len(good.failures) == len(good.runs):
        verb = "repaired" if order(found.sides.good) < order(found.sides.bad) else "broke"
        return f"{without} the same release {verb} it; {in_full}"
    summaries = (shorten(probe.summary, 100) for probe in (good, bad))
    return f"{without} the same two environments give {' and '.join(summaries)}."


def fails_only_on_simulator(found: Boundary) -> bool:
    """For a boundary with no simulator: whether either side has another failure with one."""
    probes = found.classifier.probes
    matrix, axis = probes.space.matrix, probes.space.planner.rules.simulated_axis
    if not (matrix and axis and matrix.package(axis).pairing):
        return False
    for probe in (found.passing, found.failing):
        version = matrix.package(axis).paired_with(probes.pins(probe).get(matrix.lead, ABSENT))
        for run in _twin(found, probe, axis, version).failures:
            if SameFailure(run, "words").judge(probe.runs[0]) is not Side.BAD:
                return True
    return False


def _twin(found: Boundary, probe: Probe, axis: str, version: str) -> Probe:
    probes = found.classifier.probes
    spec = probes.space.exactly(probes.pins(probe) | {axis: version}, Day.TODAY)
    device = f"without {axis}" if version == ABSENT else f"with {axis} {version}"
    release = f"{found.factor} {probes.pins(probe).get(found.factor, ABSENT)}"
    twin = probes.open(spec, f"{release} {device}", is_check=True)
    probes.run(twin, 2)
    probes.show("device", twin)
    return twin
