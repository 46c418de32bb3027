"""From pins to the spec of an environment: the matrix's rules, with what the index knows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from firstbad.config.matrix import Matrix
from firstbad.config.rules import Rules, Simulation
from firstbad.envs.catalog import Catalog
from firstbad.envs.request import Request
from firstbad.envs.spec import EnvSpec
from firstbad.model.revisions import ABSENT, PYTHON, RUNNING_PYTHON, Pins, packages
from firstbad.model.runs import Verdict
from firstbad.results.facts import HostLinks
from firstbad.sources.index import Index
from firstbad.sources.releases import Release, Target, end_of


class Day(Enum):
    TODAY = auto()
    OF_RELEASE = auto()  # of the first package that is pinned


AsOf = datetime | Day  # when the other dependencies are resolved


@dataclass(frozen=True)
class LocalRules:
    """What the user's own project and workload add to every environment."""

    names: tuple[str, ...] = ()  # of the local projects, which must not come from an index
    locked: Pins = field(default_factory=dict)  # used where they fit, unless a date is given
    tools: tuple[str, ...] = ()


class Planner:
    def __init__(
        self,
        matrix: Matrix | None,
        index: Index,
        platform: str,
        links: Iterable[HostLinks] = (),
        *,
        python: str | None = None,
        foreign: bool = False,
    ) -> None:
        """`python` is for pins that name none. By default it is the matrix's."""
        self.python = python or (matrix.newest_python if matrix else RUNNING_PYTHON)
        self.local = LocalRules()
        self._python_is_given = python is not None
        self._resolves_today = bool(matrix and matrix.resolves_today)
        self.catalog = Catalog(index, Rules(matrix, platform))
        self.matrix = matrix and self.catalog.checked(matrix)
        self.rules = Rules(self.matrix, platform)
        self.links, self._foreign = list(links), foreign
        # A simulator imitates another platform, whose links then hold here too.
        simulated = self.rules.simulated_axis
        self._links = [
            link
            for host in self.links
            for link in host.links
            if host.platform == platform or simulated in link.pins
        ]
        self._broken_links = [link for link in self._links if not link.loads]

    def spec(
        self, pins: Pins, requirements: Sequence[str] = (), as_of: AsOf = Day.OF_RELEASE
    ) -> EnvSpec:
        """`pins` holds every axis, and any other factor."""
        python = self.python
        as_of = Day.TODAY if self._resolves_today and as_of is Day.OF_RELEASE else as_of
        if self.matrix and not self._python_is_given:
            python = self.matrix.python_for(pins)
        pins = pins | {PYTHON: pins.get(PYTHON, python)}
        setup, skip = self.rules.setup(pins, requirements), self._why_skip(pins)
        if setup.simulation and not skip:
            skip = self._why_not_simulated(setup.simulation, pins)
        request = Request(
            requirements=setup.requirements,
            as_of=None if skip else self._moment(as_of, pins),
            date_is_required=isinstance(as_of, datetime),
            without=(*setup.without, *self.local.names),
            prefer=self.locked_beside(pins) if as_of is Day.OF_RELEASE else {},
            tools=self.local.tools,
            override_blockers=bool(self.matrix and self.matrix.override_blockers),
        )
        return EnvSpec(
            pins={axis: pins.get(axis, ABSENT) for axis in self.rules.axes} or packages(pins),
            target=self.target(pins[PYTHON]),
            setup=setup,
            request=request,
            python_is_axis=self.rules.python_varies,
            skip=skip,
        )

    def locked_beside(self, pins: Pins) -> Pins:
        return {name: version for name, version in self.local.locked.items() if name not in pins}

    def target(self, python: str | None = None) -> Target:
        return Target(python or self.python, self.rules.platform, self._foreign)

    def release(self, name: str, version: str) -> Release | None:
        """The release that is really installed here for this one. Python has none."""
        if name == PYTHON:
            return None
        return self.catalog.index.find(self.rules.installed_name(name, version), version)

    def _moment(self, as_of: AsOf, pins: Pins) -> datetime | None:
        if as_of is Day.OF_RELEASE:
            lead = next((self.release(*pin) for pin in packages(pins).items()), None)
            return end_of(lead.day) if lead and lead.day else None
        return None if as_of is Day.TODAY else as_of

    def _why_skip(self, pins: Pins) -> tuple[Verdict, str] | None:
        for name in packages(pins):
            if not self.rules.can_run(name):
                platforms = ", ".join(self.rules.package(name).platforms or ())
                return "not-run", f"{name} runs only on {platforms}"
        for name, version in packages(pins).items():
            stand_in = self.rules.stand_in(name)
            if stand_in and not self.release(name, version):
                return "not-run", f"the stand-in {stand_in.package} has no release {version}"
        for link in self._broken_links:
            if link.is_about(pins):
                host, plugin = (f"{name} {version}" for name, version in link.pins.items())
                return "no-load", f"{plugin} needs {link.missing}, not in {host}"
        return None

    def _why_not_simulated(self, simulation: Simulation, pins: Pins) -> tuple[Verdict, str] | None:
        axis, simulator = simulation.axis, simulation.simulator
        if not simulator.revision:
            return "not-run", f"{simulator.title} needs the folder {simulator.folder}"
        # A simulator loads into any host, so it must not be tried where the real thing might not.
        links = [link for link in self._links if axis in link.pins]
        if links and not any(link.is_about(pins) for link in links):
            return "not-run", f"whether {axis} links here is not known; `firstbad links` reads that"
        return None
