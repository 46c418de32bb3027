"""What is known of one installation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from firstbad.config.knowledge import Report, Severity
from firstbad.model.revisions import Pins

Basis = Literal[
    "measured",
    "simulated",
    "stand-in",
    "virtual GPU",
    "CPU only",
    "static",
    "inferred",
    "reported",
    "read",
]
# In the place of a case, for the two faults that stop every case.
LOADING, INSTALLING = "(loading)", "(installing)"


@dataclass(frozen=True)
class Installation:
    """What someone has, or would have."""

    pins: Pins  # a value for every axis
    python: str | None = None  # its series
    others: Pins = field(default_factory=dict)  # packages that are no axis
    names: dict[str, str] = field(default_factory=dict)  # for axes that go by another name here
    on_target: bool = True  # False for someone who uses a stand-in
    exists: bool = False  # It was read from an environment, so it did install.

    def name(self, axis: str) -> str:
        return self.names.get(axis, axis)


@dataclass(frozen=True)
class Fault:
    """One piece of evidence that a case fails."""

    case: str
    verdict: str
    detail: str
    basis: Basis
    where: str
    workaround: str | None = None
    severity: Severity | None = None


@dataclass(frozen=True)
class Unfixed:
    """A fault that was reported on earlier releases. No fix is known, so it may still be there."""

    case: str
    severity: Severity
    report: Report  # the last


@dataclass
class Assessment:
    installation: Installation
    faults: list[Fault] = field(default_factory=list)  # the worst first
    unfixed: list[Unfixed] = field(default_factory=list)
    later: set[str] = field(default_factory=set)  # cases reported only on later releases
    cleared: set[str] = field(default_factory=set)  # cases that it is known to be free of
    measured: set[str] = field(default_factory=set)  # cases run on the real thing
    controlled: set[str] = field(default_factory=set)  # cases run only on something like it
    unknown: set[str] = field(default_factory=set)
    simulated: set[str] = field(default_factory=set)  # cases run on a simulator, which clears none
    simulator: str = ""  # its title
    links: bool | None = None
    untried: set[str] = field(
        default_factory=set
    )  # axes never seen beside the rest at this version
    notes: list[str] = field(default_factory=list)
    slowdowns: list[str] = field(default_factory=list)  # a sentence for each; they are no faults

    @property
    def pins(self) -> Pins:
        return self.installation.pins

    @cached_property
    def failing(self) -> dict[str, Severity | None]:
        """Each case with a fault, and the worst way in which it fails."""
        worst: dict[str, Severity | None] = {}
        for fault in self.faults:
            worst.setdefault(fault.case, fault.severity)
        return worst

    @property
    def is_blocked(self) -> bool:
        return LOADING in self.failing or INSTALLING in self.failing

    @property
    def is_checked(self) -> bool:
        return bool(self.measured or self.controlled) and not self.untried
