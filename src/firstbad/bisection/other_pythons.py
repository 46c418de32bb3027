"""Does the failure show only on some Pythons? Try the failing packages on the nearest others."""

from itertools import islice

from firstbad.bisection.classifier import Classifier
from firstbad.bisection.probes import Probe
from firstbad.config.markers import allows
from firstbad.envs.planner import Day
from firstbad.envs.pythons import PYTHON_SERIES
from firstbad.model.revisions import PYTHON, order, series
from firstbad.search.boundary import Side

REACH = 2  # installed Pythons, in each direction
LONGEST_RUN = 10  # seconds
LARGEST_DOWNLOAD = 60_000_000
PASSES = 3


def passing_pythons(classifier: Classifier) -> list[str]:
    """It is an extra, so it is left out where it would be slow, and nothing is built for it."""
    probes, failing = classifier.probes, classifier.origin
    size = sum(probes.resolution(failing).sizes.values())
    if probes.is_flaky or failing.duration > LONGEST_RUN or size > LARGEST_DOWNLOAD:
        return []

    def open_python(python: str) -> Probe:
        spec = probes.space.exactly(probes.pins(failing) | {PYTHON: python}, Day.TODAY)
        spec = spec.requesting(may_compile=False, force=probes.resolution(failing).forced)
        return probes.open(spec, f"Python {python} (the rest as in {failing.name})", is_check=True)

    def test(probe: Probe) -> Probe:
        probes.run(probe)
        probes.repeat(probe, PASSES, until=lambda: not probe.always_passes)
        probes.show("python", probe)
        return probe

    def farthest_first(pythons: list[str]) -> list[str]:
        """If the farthest shows the failure, those nearer are taken to as well."""
        return list(islice(filter(probes.space.pythons.find, pythons), REACH))[::-1]

    def nearest_passing(pythons: list[str]) -> list[str]:
        passing: list[str] = []
        for python in pythons:
            probe = test(open_python(python))
            if classifier.count(probe, Side.BAD):
                break
            passing = [python] if probe.always_passes else passing
        return passing

    here = order(series(failing.spec.target.python))
    allowed = [p for p in PYTHON_SERIES if allows(probes.space.case.requires_python, p)]
    older = farthest_first([python for python in reversed(allowed) if order(python) < here])
    newer = farthest_first([python for python in allowed if order(python) > here])
    with probes.planning() as expect:
        expect(map(open_python, [*older[:1], *newer[:1]]))
        return [*nearest_passing(older), *nearest_passing(newer)]
