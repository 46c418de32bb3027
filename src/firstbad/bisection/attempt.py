"""What one pass of a search finds and notes. A restart throws it away."""

from dataclasses import dataclass, field
from typing import NamedTuple

from firstbad.bisection.classifier import Classifier
from firstbad.bisection.probes import Probe, Probes
from firstbad.model.revisions import Revision
from firstbad.results.facts import Figures


class Sides(NamedTuple):
    """A factor's revision where the case passes, and where it fails."""

    good: Revision
    bad: Revision


@dataclass(frozen=True)
class Advice:
    changes: dict[str, Revision]  # to the failing environment
    probe: Probe  # that environment with those changes, which passed


@dataclass(frozen=True)
class Boundary:
    """Two environments that were both run, and the factor that parts them."""

    factor: str
    passing: Probe
    failing: Probe
    classifier: Classifier
    untested: list[str] = field(default_factory=list)
    confidence: float | None = None
    together: dict[str, Sides] = field(default_factory=dict)
    separable: bool = True  # False: the factors could only be moved as one.
    via: dict[str, Sides] = field(default_factory=dict)  # what was searched, if not the culprit
    notes: tuple[str, ...] = ()
    advice: Advice | None = None
    figures: Figures | None = None  # of the passing side, then the failing one
    tests: tuple[str, ...] = ()  # those that it breaks, under pytest

    @property
    def sides(self) -> Sides:
        pins = self.classifier.probes.pins
        return Sides(pins(self.passing).get(self.factor), pins(self.failing).get(self.factor))


class Skip(NamedTuple):
    reason: str
    failed_otherwise: bool = False


@dataclass
class Attempt:
    probes: Probes
    is_first: bool = False  # Only the first puts off load checks, since that may mislead it.
    skipped: dict[tuple[str, str], Skip] = field(default_factory=dict)  # by factor and version
    remarks: list[str] = field(default_factory=list)
    leads: list[Boundary] = field(default_factory=list)  # of other failures met on the way
    followed: list[Classifier] = field(default_factory=list)  # the failures at the bad ends

    def skip(self, factor: str, version: str, probe: Probe) -> None:
        self.skipped[factor, version] = Skip(probe.summary, bool(probe.failures))
