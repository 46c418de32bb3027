"""The environments that `run` and `bisect` can ask for, with or without a matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from firstbad.bisection.question import Setup, cutoff
from firstbad.config import combinations
from firstbad.config.case import Case
from firstbad.config.project import Project
from firstbad.envs.catalog import Catalog
from firstbad.envs.interpreter import RUNNING
from firstbad.envs.planner import AsOf, Planner
from firstbad.envs.request import exact_pins, name_of
from firstbad.envs.spec import EnvSpec
from firstbad.errors import UsageError
from firstbad.matrix.units import sized
from firstbad.model.revisions import ABSENT, PAIRED, Pins, as_requirements, order
from firstbad.results.facts import HostLinks
from firstbad.results.store import Store
from firstbad.sources.releases import Target
from firstbad.testing.context import Context


def python_for(setup: Setup, project: Project) -> str:
    return setup.python or (project.matrix and project.matrix.python) or RUNNING


class Space:
    def __init__(
        self, project: Project, context: Context, setup: Setup, named: Iterable[str] = ()
    ) -> None:
        """`named` are the packages that the user mentioned outside --with."""
        self.setup = setup
        self.is_declared = project.declared_name(setup.case) is not None
        case = project.case_or_script(setup.case)
        matrix = project.matrix
        names = {*named, *setup.absent, *map(name_of, setup.requirements)}
        mentioned = names | set(map(name_of, case.dependencies))
        # A script about other packages has no use for the matrix that happens to lie beside it.
        if matrix and not self.is_declared and mentioned and mentioned.isdisjoint(matrix.axes):
            matrix = None
        self.matrix = matrix and Catalog(context.index, matrix).concrete(matrix)
        self._aliases = matrix.aliases() if matrix else {}
        links = (
            Store(project.results / "links").load(context.log).of_kind(HostLinks) if matrix else []
        )
        target = Target(python_for(setup, project), context.machine.platform)
        self.planner = Planner(self.matrix, context.index, target, links)
        self.catalog, self.axes = self.planner.catalog, self.planner.axes
        self.case = case

        wanted = [*(d for d in case.dependencies if name_of(d) not in names), *setup.requirements]
        self.held = {
            name: self.catalog.spell(name, version, "--with")
            for name, version in (self.by_axis(exact_pins(wanted)) | setup.absent).items()
            if name in self.axes
        }
        for name in setup.absent.keys() - self.held.keys():
            raise UsageError(
                f"--with: only an axis of the matrix can be none, and {name} is not one"
            )
        self.requirements = [t for t in wanted if self._axis(name_of(t)) not in self.held]
        for text in setup.requirements:
            self._check_exists(text)
        self.records_results = (
            self.is_declared
            and self.matrix is not None
            and setup.follows_matrix
            and tuple(self.requirements) == case.dependencies
        )

    def case_for(self, spec: EnvSpec) -> Case:
        return sized(self.case, spec, self.planner, long=True).limited_by(self.setup.limits)

    def by_axis(self, pins: Pins) -> Pins:
        return {self._axis(name): version for name, version in pins.items()}

    def combinations(self) -> list[Pins]:
        """The declared combinations that this machine can run, with --with laid over them."""
        if self.matrix is None:
            return []
        declared = [pins | self.held for pins in combinations.declared(self.matrix)]
        allowed = [p for p in declared if not combinations.exclusion(self.matrix, p)] or declared
        runnable = [p for p in allowed if all(self.planner.can_run(*pin) for pin in p.items())]
        return combinations.distinct(runnable or allowed)

    def following(self, given: Pins) -> Pins:
        """The given pins, and every other axis: held, or by its pairing, or at its newest."""
        if self.matrix is None:
            return given
        given = self.held | given
        lead = self.matrix.lead
        newest = self.combinations()[-1]
        pins = {lead: given.get(lead) or self._lead_for(given) or newest[lead]}
        for axis in self.axes[1:]:
            package = self.matrix.package(axis)
            follows = package.pairing and (
                newest[axis] != ABSENT or self.matrix.axes[axis] == [PAIRED]
            )
            pins[axis] = package.paired_with(pins[lead]) if follows else newest[axis]
        return pins | given

    def at(self, pins: Pins) -> EnvSpec:
        return self.planner.spec(pins, self.requirements, self.setup.as_of)

    def on(self, day: date, names: Iterable[str]) -> EnvSpec:
        """What a fresh install of the named packages and the requirements gave on that day."""
        wanted = [*self.requirements, *(name for name in names if name not in self.axes)]
        pins = self.following({})
        if pins:
            pins = self.following({self.axes[0]: self.newest_on(self.axes[0], day)} | self.held)
        for axis in self.axes[1:]:
            if (
                axis not in self.held
                and pins[axis] != ABSENT
                and not self.catalog.package(axis).pairing
            ):
                pins[axis] = self.newest_on(axis, day)
        if not (pins or wanted):
            raise UsageError("a date needs packages to install: name them with --with or --package")
        for name in set(map(name_of, wanted)) - exact_pins(wanted).keys():
            releases = self.catalog.releases(name, fresh=False)
            if releases and not any(release.day for release in releases):
                raise UsageError(
                    f"the index gives no upload dates for {name}; use versions or pins"
                )
        return self.planner.spec(pins, wanted, cutoff(day))

    def exactly(
        self, pins: Pins, as_of: AsOf, prefer: Pins | None = None, loose: Sequence[str] = ()
    ) -> EnvSpec:
        """These pins whatever the packages declare, and any dependency that they lack."""
        absent = {axis: ABSENT for axis in self.axes if axis not in pins}
        spec = self.planner.spec(pins | absent, [*self.requirements, *loose], as_of)
        spare = {k: v for k, v in (prefer or {}).items() if k not in {*pins, *self.axes, *loose}}
        request = replace(spec.request, force=True, prefer=tuple(as_requirements(spare)))
        return replace(spec, request=request)

    def newest_on(self, name: str, day: date, otherwise: str | None = None) -> str:
        releases = [
            r for r in self.catalog.releases(name) if r.day and r.day <= day and not r.yanked
        ]
        if releases:
            return releases[-1].version
        if otherwise is None:
            raise UsageError(f"{name} had no release by {day}")
        return otherwise

    def _axis(self, name: str) -> str:
        return self._aliases.get(name, name)

    def _lead_for(self, given: Pins) -> str | None:
        """The pairing read backwards: the first release of the first axis that goes with a pin."""
        assert self.matrix
        for axis, version in given.items():
            if (pairing := self.matrix.package(axis).pairing) and version != ABSENT:
                starts = sorted(pairing, key=order)
                reached = [start for start in starts if order(pairing[start]) <= order(version)]
                start = order((reached or starts[:1])[-1])
                releases = self.catalog.releases(self.matrix.lead)
                return next((r.version for r in releases if order(r.version) >= start), None)
        return None

    def _check_exists(self, requirement: str) -> None:
        name = name_of(requirement)
        if version := exact_pins([requirement]).get(name):
            self.catalog.require(name, version, "--with")
        elif not self.catalog.releases(name, pre=True, fresh=False):
            self.catalog.require(name, "latest", "--with")
