"""A search along one package's releases, in version order."""

from collections.abc import Callable
from dataclasses import dataclass

from firstbad.bisection.prober import Probe, Prober, StartOver
from firstbad.model.revisions import order
from firstbad.search import flaky
from firstbad.search.boundary import Side, find_boundary, step_outward

MOST_SLOW_BUILDS = 2  # when looking outward, where they may all be in vain


@dataclass(frozen=True)
class Boundary:
    package: str
    passing: Probe
    failing: Probe
    untested: list[str]
    confidence: float | None = None


class Line:
    def __init__(
        self,
        prober: Prober,
        package: str,
        open_version: Callable[[str], Probe],
        anchors: dict[str, Probe],
        skipped: dict[str, str],
    ) -> None:
        """`anchors` are versions whose environments are given. Reasons for gaps go in `skipped`."""
        self._prober, self.package, self._open, self._skipped = (
            prober,
            package,
            open_version,
            skipped,
        )
        self._planner = prober.space.planner
        self._anchors = {order(version): probe for version, probe in anchors.items()}
        self._releases = prober.space.catalog.releases(package, pre=prober.question.pre)
        versions = [*anchors, *(release.version for release in self._releases)]
        self.versions = sorted({order(v): v for v in versions}.values(), key=order)

    def position(self, version: str) -> int:
        return [order(known) for known in self.versions].index(order(version))

    def probe(self, at: int) -> Probe:
        return self._anchors.get(order(self.versions[at])) or self._open(self.versions[at])

    def narrow(self, good: int, bad: int) -> Boundary:
        """Releases that must be compiled are left until they are all that hides the boundary."""
        confidence = None
        for may_compile in (False, True):
            if self._prober.flaky:
                good, bad, confidence = self._locate(good, bad, may_compile)
            else:
                good, bad = find_boundary(good, bad, self._asker("search", may_compile))
        self._prober.confirm(self.probe(good), self.probe(bad))
        untested = self.versions[min(good, bad) + 1 : max(good, bad)]
        return Boundary(self.package, self.probe(good), self.probe(bad), untested, confidence)

    def outward(self, bad: int, *, newer: bool) -> Boundary | None:
        end = len(self.versions) - 1 if newer else 0
        ask, builds = self._asker("newer" if newer else "older", True), set[int]()
        for most_builds in (0, MOST_SLOW_BUILDS):

            def ask_cheaply(at: int, left: int, most_builds: int = most_builds) -> Side:
                if self._must_compile(at) and at not in builds:
                    if len(builds) >= most_builds:
                        return Side.SKIP
                    builds.add(at)
                return ask(at, left)

            if found := step_outward(bad, end, ask_cheaply):
                return self.narrow(*found)
        return None

    def _asker(self, phase: str, may_compile: bool) -> Callable[[int, int], Side]:
        def ask(at: int, left: int) -> Side:
            if not self._is_worth_trying(at, may_compile):
                return Side.SKIP
            side = self._prober.side(self.probe(at), phase, left)
            if side is Side.SKIP:
                self._skip(at, self.probe(at).summary)
            return side

        return ask

    def _locate(self, good: int, bad: int, may_compile: bool) -> tuple[int, int, float]:
        step = 1 if bad > good else -1
        inner = [
            at for at in range(good + step, bad, step) if self._is_worth_trying(at, may_compile)
        ]
        path = [good, *inner, bad]

        def run_again(n: int, confidence: float) -> flaky.Tally | None:
            probe = self.probe(path[n])
            self._prober.run_again(probe)
            if (tally := self._prober.tally(probe)) is None:
                self._skip(path[n], probe.summary)
            elif tally.failures:
                probe.side = Side.BAD
            self._prober.log("search", probe, f"{confidence:.1%} sure")
            return tally

        tried = {n: probe for n, at in enumerate(path) if (probe := self.probe(at)).outcomes}
        known = {n: tally for n, probe in tried.items() if (tally := self._prober.tally(probe))}
        found = flaky.locate(len(path), run_again, known, self._prober.question.confidence)
        if found.good is None:
            self.probe(good).side = None
            raise StartOver
        return path[found.good], path[found.bad], found.confidence

    def _is_worth_trying(self, at: int, may_compile: bool) -> bool:
        release = self._planner.release(self.package, self.versions[at])
        if reason := release and release.ruled_out(self._planner.target):
            self._skip(at, f"no-install ({reason})")
            return False
        return may_compile or not self._must_compile(at)

    def _must_compile(self, at: int) -> bool:
        """It has no wheel for this Python, and its others show that it holds native code."""
        release = self._planner.release(self.package, self.versions[at])
        if (
            not release
            or release.wheels(self._planner.target)
            or release.ruled_out(self._planner.target)
        ):
            return False
        return any(file.is_wheel and not file.name.endswith("-any.whl") for file in release.files)

    def _skip(self, at: int, reason: str) -> None:
        self._skipped[f"{self.package} {self.versions[at]}"] = reason
