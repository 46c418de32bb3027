"""What every kind of search shares: how it opens environments, and what it has noted so far."""

from firstbad.bisection.culprit import Conviction, Swaps
from firstbad.bisection.line import Boundary, Line
from firstbad.bisection.prober import Probe, Prober
from firstbad.model.revisions import Pins, label


class Ground:
    def __init__(self, prober: Prober) -> None:
        self.prober, self.space = prober, prober.space
        self.skipped: dict[str, str] = {}
        self.remarks: list[str] = []

    def at(self, pins: Pins) -> Probe:
        is_cell = list(pins) == self.space.axes
        name = label(pins) if is_cell else ", ".join(f"{k} {v}" for k, v in pins.items())
        if is_cell and len(pins) == 1:
            name = f"{self.space.axes[0]} {name}"
        return self.prober.open(self.space.at(pins), name, is_declared=is_cell)

    def line(self, package: str, versions: list[str], held: Pins | None = None) -> Line:
        """The package's releases, each resolved afresh, with other axes held or following."""

        def open_version(version: str) -> Probe:
            return self.at(self.space.following((held or {}) | {package: version}))

        anchors = {version: open_version(version) for version in versions}
        return Line(self.prober, package, open_version, anchors, self.skipped)

    def swaps(self, passing: Probe, failing: Probe) -> Swaps:
        return Swaps(self.prober, passing, failing, self.skipped)

    def convict(self, boundary: Boundary) -> list[Conviction]:
        return self.swaps(boundary.passing, boundary.failing).convict(boundary)
