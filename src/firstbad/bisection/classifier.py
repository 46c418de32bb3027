"""Put each environment on a side of one failure, with as many runs as it takes to trust that."""

import math

from firstbad.bisection.probes import Probe, Probes
from firstbad.search.boundary import Side
from firstbad.search.flaky import Tally, affordable_repeats, passes_needed
from firstbad.testing.oracles import Oracle, choose_oracle, mentions
from firstbad.text import counted

REPEAT_SECONDS = 45  # for a pass that an answer rests on
LOWEST_RATE = 0.1  # that --flaky is sure to notice at the bad end
TOO_RARE = 0.03  # Below this rate, a pass would take thousands of runs to mean anything.
FAILURES_FOR_A_RATE = 8


class Contradiction(Exception):
    """New runs have overturned what the search relied on. It begins again, from the cache."""


class Classifier:
    def __init__(self, probes: Probes, oracle: Oracle, origin: Probe) -> None:
        """`origin` is the environment in which the failure was first seen."""
        self.probes, self.oracle, self.origin = probes, oracle, origin
        self._sides = {origin: Side.BAD}

    def side(
        self, probe: Probe, phase: str | None, left: int = 0, *, provisional: bool = False
    ) -> Side:
        """With no phase it is silent, for a probe that has been shown already.

        A `provisional` side only steers the search. No answer rests on it until it is confirmed.
        """
        if probe not in self._sides:
            self.probes.run(probe, provisional=provisional)
            if provisional and self.tally(probe) is None:  # It may be that it does not load.
                self.probes.run(probe)
            if self.probes.is_flaky:
                error = (1 - self.probes.options.confidence) / 4  # An answer rests on a few passes.
                self._repeat_while_good(probe, passes_needed(self.origin_tally, error))
            side = self.review(probe)
            unit = "commit" if phase == "commit" else "version"
            remarks = ["skipped"] if side is Side.SKIP else []
            remarks += [f"about {counted(left, f'more {unit}')} to test"] if left else []
            if phase:
                self.probes.show(phase, probe, ", ".join(remarks))
        return self._sides[probe]

    def confirm(self, passing: Probe, failing: Probe) -> None:
        """Run both sides of a boundary again, in case either was a fluke."""
        self._sides = {passing: Side.GOOD, failing: Side.BAD} | self._sides
        runs_before = {probe: len(probe.runs) for probe in (failing, passing)}
        with self.probes.planning() as expect:  # Either may still lack its load check.
            expect([failing, passing])
            for probe in (failing, passing):
                self.probes.run(probe)
        for probe in (failing, passing):
            if probe is failing:
                self._repeat_a_lone_failure(probe)
            elif not self.probes.is_flaky:  # A flaky search has had its many passes already.
                self._repeat_while_good(probe, 1 + _repeats(probe))
            self.probes.run(probe, alone=True)
            if len(probe.runs) > runs_before[probe]:
                self.probes.show("confirm", probe)
            self.review(probe)

    def review(self, probe: Probe) -> Side:
        """The side that its runs now show. This is the one place where a search is restarted."""
        tally = self.tally(probe)
        side = Side.SKIP
        if tally is not None:
            side = Side.BAD if tally.failures else Side.GOOD
        is_mixed = tally is not None and tally.passes > 0 and tally.failures > 0
        earlier_passes_are_void = is_mixed and _turn_flaky(self.probes, probe)
        if earlier_passes_are_void or self._sides.setdefault(probe, side) is not side:
            raise Contradiction
        return side

    def tally(self, probe: Probe) -> Tally | None:
        """None where the case cannot be judged, or mostly fails in some other way."""
        sides = [self.oracle.judge(run) for run in probe.runs]
        passes, failures = sides.count(Side.GOOD), sides.count(Side.BAD)
        is_stray = failures == 1 and passes >= patience(self.probes)
        if is_stray or (failures and self._is_distrusted(probe)):
            return Tally(passes, 0) if passes > failures else None
        mostly_passes = 2 * passes >= len(sides) and probe.runs[-1].is_judged
        return Tally(passes, failures) if failures or mostly_passes else None

    @property
    def origin_tally(self) -> Tally:
        return self.tally(self.origin) or Tally()

    def is_stray(self, probe: Probe) -> bool:
        """Whether it showed the failure once and never again, and so is taken to pass."""
        tally = self.tally(probe) if probe.runs else None
        return bool(tally and not tally.failures and self.count(probe, Side.BAD))

    def count(self, probe: Probe, side: Side) -> int:
        return sum(self.oracle.judge(run) is side for run in probe.runs)

    def _is_distrusted(self, probe: Probe) -> bool:
        is_exempt = self.probes.trusts_forced or probe is self.origin
        return not is_exempt and self.probes.resolution(probe).forced

    def _repeat_while_good(self, probe: Probe, most_runs: int) -> None:
        def is_in_doubt() -> bool:
            tally = self.tally(probe)
            return tally is None or tally.failures > 0

        self.probes.repeat(probe, most_runs, until=is_in_doubt)

    def _repeat_a_lone_failure(self, probe: Probe) -> None:
        is_flaky = self.probes.is_flaky

        def is_decided() -> bool:
            tally = self.tally(probe)
            return tally is None or tally.failures != 1 or (tally.passes > 0 and not is_flaky)

        self.probes.repeat(probe, patience(self.probes) + 1 if is_flaky else 3, until=is_decided)


def follow(probes: Probes, probe: Probe, phase: str | None = "start") -> Classifier | None:
    """Take the failure that this environment shows as the one to search for, if it shows one."""
    options, most_runs = probes.options, patience(probes)

    def failures() -> int:
        return sum(mentions(run, options.match_text or "") for run in probe.runs)

    probes.run(probe)
    tries = most_runs if probes.is_flaky else 1 + _repeats(probe)
    probes.repeat(probe, tries, until=lambda: not probe.always_passes)
    if failures() and not probes.is_flaky:
        # A few more show whether it is intermittent, and which parts of its message vary.
        probes.run(probe, 1 + min(2, int(REPEAT_SECONDS / 4 / max(0.01, probe.duration))))
    if failures() and any(run.passed for run in probe.runs):
        _turn_flaky(probes, probe)
    if failures() and probes.is_flaky:
        probes.repeat(probe, 3 * most_runs, until=lambda: failures() >= FAILURES_FOR_A_RATE)
    if phase:
        probes.show(phase, probe)
    if failures() < max(1, len(probe.runs) * TOO_RARE):
        return None
    matching = [run for run in probe.runs if mentions(run, options.match_text or "")]
    return Classifier(probes, choose_oracle(matching, options.match, options.match_text), probe)


def sample(probes: Probes, probe: Probe, phase: str) -> str:
    """An environment's verdict, before there is a failure to follow."""
    is_new = not probe.runs
    probes.run(probe)
    if probes.is_flaky:
        probes.repeat(probe, patience(probes) // 3, until=lambda: not probe.always_passes)
    if is_new:
        probes.show(phase, probe)
    return next((run.verdict for run in probe.runs if not run.passed), "pass")


def patience(probes: Probes) -> int:
    """How many passes in a row rule out a failure as frequent as the lowest rate."""
    return math.ceil(math.log(1 - probes.options.confidence) / math.log(1 - LOWEST_RATE))


def _turn_flaky(probes: Probes, probe: Probe) -> bool:
    """Says whether that is news."""
    if probes.is_flaky:
        return False
    probes.is_flaky = True
    probes.log(f"{probe.name} fails only in some runs, so the search goes on as with --flaky")
    return True


def _repeats(probe: Probe) -> int:
    return affordable_repeats(probe.duration, REPEAT_SECONDS)
