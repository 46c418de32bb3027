"""Does the failure show only on some Pythons? Try the failing packages on the nearest others."""

from collections.abc import Iterator
from itertools import islice

from firstbad.bisection.classifier import Classifier
from firstbad.bisection.probes import Probe
from firstbad.config.markers import allows
from firstbad.envs.planner import Day
from firstbad.envs.pythons import PYTHON_SERIES
from firstbad.envs.spec import EnvSpec
from firstbad.model.revisions import PYTHON, order, series
from firstbad.search.boundary import Side

REACH = 2  # installed Pythons, in each direction
LONGEST_RUN = 10  # seconds
LARGEST_DOWNLOAD = 60_000_000
PASSES = 3


class OtherPythons:
    """It is an extra, so it is left out where it would be slow, and nothing is compiled for it."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._probes = classifier, classifier.probes
        self._failing = failing = classifier.origin
        size = sum(self._probes.resolution(failing).sizes.values())
        is_slow = self._probes.is_flaky or failing.duration > LONGEST_RUN or size > LARGEST_DOWNLOAD
        wanted = self._probes.space.case.requires_python
        self._allowed = [] if is_slow else [p for p in PYTHON_SERIES if allows(wanted, p)]

    def prepare(self) -> None:
        """Finding the Pythons and building their environments can go on during the search."""
        self._probes.prepare(self._spec(pythons[0]) for pythons in self._directions())

    def passing(self) -> list[str]:
        return [python for each in self._directions() for python in self._nearest_passing(each)]

    def _directions(self) -> Iterator[list[str]]:
        """The older ones and the newer ones, each with the farthest first."""
        here = order(series(self._failing.spec.target.python))
        older = [python for python in reversed(self._allowed) if order(python) < here]
        newer = [python for python in self._allowed if order(python) > here]
        for pythons in (older, newer):
            if installed := list(islice(filter(self._probes.space.pythons.find, pythons), REACH)):
                yield installed[::-1]

    def _nearest_passing(self, pythons: list[str]) -> list[str]:
        """If the farthest shows the failure, those nearer are taken to as well."""
        passing: list[str] = []
        for python in pythons:
            probe = self._test(python)
            if self._classifier.count(probe, Side.BAD):
                break
            passing = [python] if probe.always_passes else passing
        return passing

    def _test(self, python: str) -> Probe:
        probe = self._open(python)
        self._probes.run(probe)
        self._probes.repeat(probe, PASSES, until=lambda: not probe.always_passes)
        self._probes.show("python", probe)
        return probe

    def _open(self, python: str) -> Probe:
        name = f"Python {python} (the rest as in {self._failing.name})"
        return self._probes.open(self._spec(python), name, is_check=True)

    def _spec(self, python: str) -> EnvSpec:
        probes, failing = self._probes, self._failing
        spec = probes.space.exactly(probes.pins(failing) | {PYTHON: python}, Day.TODAY)
        return spec.requesting(may_compile=False, force=probes.resolution(failing).forced)
