"""What advice needs from the results, small enough to ship in the package."""

from pydantic import Field

from firstbad.config.knowledge import Report, Severity, Workaround
from firstbad.model.revisions import ABSENT, Pins, order, packages
from firstbad.results.cells import CheckedPins, PackageName, PinnedVersion, PythonVersion, Stored
from firstbad.results.facts import Figures, Link, Span

FORMAT = 1


class Row(Stored):
    """The cells that were run in one environment on one kind of machine."""

    pins: CheckedPins
    machine: str
    platform: str
    python: str | None = None  # its series, where Python is an axis
    stand_in: bool = False
    virtual_gpu: bool = False
    simulator: str = ""  # its title
    passed: list[str] = Field(default_factory=list)
    failed: dict[str, tuple[str, str]] = Field(default_factory=dict)  # verdict, signature
    unusable: tuple[str, str] | None = None  # no-install or no-load, and why


class Candidate(Stored):
    """A combination that is known to install on one Python."""

    pins: CheckedPins
    installed_as: dict[PackageName, PackageName] = Field(default_factory=dict)
    python: PythonVersion
    install: CheckedPins = Field(default_factory=dict)  # every pin, where a lock gives them
    also: list[PackageName] = Field(default_factory=list)  # what a command names beside the axes


class CaseFacts(Stored):
    title: str = ""
    severity: Severity | None = None
    imports: list[PackageName] = Field(default_factory=list)  # the axes that its script imports


class Carrier(Stored):
    """A dependency to which `bisect` traced a failure. It decides, whatever the axes are."""

    case: str
    package: PackageName
    failing: Span  # the first and last releases that were seen to fail
    passing: str  # a condition, such as ">=3.3.0"
    verdict: str
    signature: str
    machine: str


class Slowdown(Stored):
    """A confirmed rise in the time or memory of a case that passes."""

    case: str
    figures: Figures
    since: CheckedPins  # the releases that brought it; several if they could not be told apart
    until: CheckedPins = Field(default_factory=dict)  # those of the next fall, if there was one
    only_with: dict[PackageName, list[PinnedVersion]] = Field(default_factory=dict)
    platform: str
    stand_in: bool = False


class Summary(Stored):
    format: int = FORMAT
    title: str = ""
    date: str = ""
    axes: list[PackageName]
    gpu_axes: list[PackageName] = Field(default_factory=list)
    companions: list[PackageName] = Field(default_factory=list)  # axes paired with the first
    aliases: dict[PackageName, PackageName] = Field(default_factory=dict)
    stand_ins: list[PackageName] = Field(default_factory=list)  # names that are never the real one
    target: str | None = None
    python: PythonVersion | None = None  # for someone whose own is not known
    releases: dict[PackageName, list[PinnedVersion]] = Field(default_factory=dict)  # by axis
    # By published name: the Pythons on which each release installs on the target.
    wheels: dict[PackageName, dict[PinnedVersion, list[str]]] = Field(default_factory=dict)
    cases: dict[str, CaseFacts] = Field(default_factory=dict)
    reports: dict[str, list[Report]]  # for every case
    workarounds: dict[str, list[Workaround]] = Field(default_factory=dict)
    diagnostics: dict[str, str] = Field(default_factory=dict)  # the case that each helps to explain
    carriers: list[Carrier] = Field(default_factory=list)
    slowdowns: list[Slowdown] | None = None  # None is left out of a shipped summary.
    rows: list[Row]
    simulated: list[Row] = Field(default_factory=list)  # apart, so that none passes for measured
    links: list[Link]
    candidates: list[Candidate]

    @property
    def lead(self) -> str:
        return self.axes[0]

    def facts(self, case: str) -> CaseFacts:
        return self.cases.get(case) or CaseFacts()

    def has_gpu(self, pins: Pins) -> bool:
        return any(axis in packages(pins) for axis in self.gpu_axes)

    def without_gpu(self, pins: Pins) -> Pins:
        return pins | dict.fromkeys(self.gpu_axes, ABSENT)

    def versions(self, axis: str) -> list[str]:
        """Every release of an axis that is on record, oldest first."""
        tried = (packages(row.pins).get(axis) for row in [*self.rows, *self.simulated])
        found = {order(v): v for v in [*filter(None, tried), *self.releases.get(axis, ())]}
        return [found[key] for key in sorted(found)]

    def pythons(self, name: str, version: str) -> list[str]:
        """Those on which a release installs on the target; none if that is not known."""
        known = self.wheels.get(name, {})
        return next((known[other] for other in known if order(other) == order(version)), [])
