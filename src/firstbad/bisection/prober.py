"""Asks environments whether they show the failure, as often as it takes to trust the answer."""

import math
from dataclasses import asdict, dataclass, replace

from firstbad.bisection.failure import Failure, against, mentions
from firstbad.bisection.question import Question
from firstbad.bisection.space import Space
from firstbad.config.case import Case
from firstbad.envs.spec import EnvSpec
from firstbad.files import digest
from firstbad.model.revisions import Pins
from firstbad.model.runs import FAILURES, JUDGED, Run, verdict_word
from firstbad.results.store import Store
from firstbad.search.boundary import Side
from firstbad.search.flaky import Tally, passes_needed
from firstbad.testing.context import Context
from firstbad.testing.judge import commonest, judge
from firstbad.testing.trial import Trial

REPEATS = 7  # of a pass that an answer rests on
REPEAT_SECONDS = 45  # Fewer repeats where they would take longer than this, but at least one.
LOWEST_RATE = 0.1  # that --flaky is sure to notice at the bad end
TOO_RARE = 0.03  # Below this rate, a pass would take thousands of runs to mean anything.
FAILURES_FOR_A_RATE = 8
MOST_BUILT = 3


class StartOver(Exception):
    """A run contradicted an earlier one. The search begins again, from the cache."""


@dataclass(eq=False)
class Probe:
    name: str
    first: Trial
    case: Case
    is_declared: bool  # It is a cell of the matrix, and belongs in results/.
    trial: Trial
    outcomes: list[Run]
    side: Side | None = None

    @property
    def summary(self) -> str:
        failures = [outcome for outcome in self.outcomes if outcome.verdict in FAILURES]
        shown = (failures or self.outcomes)[0]
        word = verdict_word(shown.verdict)
        if len(self.outcomes) > 1:
            word += f" {len(failures or self.outcomes)}/{len(self.outcomes)}"
        detail = shown.signature if shown.verdict in FAILURES else shown.reason
        return f"{word} ({detail})" if detail else word


class Prober:
    def __init__(self, context: Context, space: Space, question: Question, store: Store) -> None:
        self.context, self.space, self.question, self._store = context, space, question, store
        self.flaky = question.flaky or space.case.settings.flaky
        self.failure: Failure | None = None
        self.reference: str | None = None  # the good end's output, for --compare-output
        self.trusts_overrides = True  # until a mixture is seen to fail merely for being one
        self.probes: dict[str, Probe] = {}
        self._built: list[Probe] = []
        self._origin: Probe | None = None

    def open(self, spec: EnvSpec, name: str, *, is_declared: bool = False) -> Probe:
        if (key := digest(asdict(spec))) not in self.probes:
            trial, case = Trial(self.context, spec), self.space.case_for(spec)
            is_declared &= self.space.records_results and not self.question.compare_output
            self.probes[key] = Probe(name, trial, case, is_declared, trial, [])
        return self.probes[key]

    def pins(self, probe: Probe) -> Pins:
        """All that is installed, under the axes' names."""
        axes = {real: axis for axis, real in probe.trial.spec.installed_as.items()}
        return {axes.get(name, name): v for name, v in probe.trial.resolution.pins.items()}

    def run(self, probe: Probe, at_least: int = 1) -> list[Run]:
        self._built = [*(other for other in self._built if other is not probe), probe]
        if len(self._built) > MOST_BUILT:
            self._built.pop(0).first.close()
        probe.trial = probe.first.for_case(probe.case)
        probe.outcomes = probe.trial.outcomes(probe.case, at_least)
        if self.reference is not None:
            tolerance = self.question.tolerance
            probe.outcomes = [against(self.reference, o, tolerance) for o in probe.outcomes]
        if probe.is_declared:
            self._store.save(judge(probe.first, probe.case, runs=1))
        return probe.outcomes

    def glance(self, probe: Probe, phase: str) -> str:
        """The verdict, before there is a failure to follow."""
        is_new = not probe.outcomes
        self.run(probe)
        if self.flaky:
            self._repeat_while_passing(probe, self._patience() // 3)
        if is_new:
            self.log(phase, probe)
        return next((o for o in probe.outcomes if o.verdict != "pass"), probe.outcomes[0]).verdict

    def follow(self, probe: Probe) -> bool:
        """Take the failure at the bad end as the one to follow. False if it shows none."""
        self.run(probe)
        self._repeat_while_passing(
            probe, self._patience() if self.flaky else 1 + _affordable(probe)
        )
        if self._failures(probe) and not self.flaky:
            self.run(probe, 1 + min(2, int(REPEAT_SECONDS / 4 / _duration(probe))))
        if self._failures(probe) and any(o.verdict == "pass" for o in probe.outcomes):
            self._turn_flaky(probe)
        while self.flaky and 0 < len(self._failures(probe)) < FAILURES_FOR_A_RATE:
            if len(probe.outcomes) >= 3 * self._patience() or not self.run_again(probe):
                break
        self.log("bad end", probe)
        failures = self._failures(probe)
        if len(failures) < len(probe.outcomes) * TOO_RARE or not failures:
            return False
        example = commonest(failures)
        self.failure = Failure(
            example, probe.case.source, self.question.match, self.question.match_text
        )
        wider = replace(self.failure, match="words")
        varies = sum(map(wider.is_shown_by, failures)) > sum(
            map(self.failure.is_shown_by, failures)
        )
        if self.failure.match == "signature" and varies:
            self.failure = wider  # Its numbers differ from run to run, so they are no part of it.
        self._origin = probe
        for other in self.probes.values():
            other.side = None
        probe.side = Side.BAD
        return True

    def side(self, probe: Probe, phase: str | None, left: int | None = None) -> Side:
        """With no phase it is silent, for a probe that has been shown already."""
        if probe.side is None:
            self.run(probe)
            if self.flaky:
                error = (1 - self.question.confidence) / 4  # An answer rests on a few such passes.
                self._repeat_while_passing(probe, passes_needed(self.rate_tally, error))
            probe.side = self._weigh(probe)
            if phase:
                self.log(phase, probe, f"about {left} more" if left else "")
        return probe.side

    def confirm(self, passing: Probe, failing: Probe) -> None:
        """Run both sides of a boundary again. Raises StartOver if either was a fluke."""
        self._confirm_failure(failing)
        self._confirm_pass(passing)

    def _confirm_failure(self, probe: Probe) -> None:
        before, most = len(probe.outcomes), self._patience() + 1 if self.flaky else 3
        while (tally := self.tally(probe)) and tally.failures == 1 and len(probe.outcomes) < most:
            if (tally.passes and not self.flaky) or not self.run_again(probe):
                break
        if len(probe.outcomes) > before:
            self.log("confirm", probe)
        if self._weigh(probe) is not Side.BAD:
            raise StartOver

    def _confirm_pass(self, probe: Probe) -> None:
        if not self.flaky and len(probe.outcomes) < (runs := 1 + _affordable(probe)):
            self._repeat_while_passing(probe, runs)
            self.log("confirm", probe)
            if self._weigh(probe) is not Side.GOOD:
                probe.side = None
                raise StartOver

    def tally(self, probe: Probe) -> Tally | None:
        """None where the case cannot be judged, or mostly fails in some other way."""
        assert self.failure
        passes = sum(outcome.verdict == "pass" for outcome in probe.outcomes)
        failures = sum(map(self.failure.is_shown_by, probe.outcomes))
        if failures and (self._is_stray(passes, failures) or self._is_suspect_mixture(probe)):
            return Tally(passes, 0) if passes > failures else None
        is_usable = failures or (
            2 * passes >= len(probe.outcomes) and probe.outcomes[-1].verdict in JUDGED
        )
        return Tally(passes, failures) if is_usable else None

    def strays(self) -> list[Probe]:
        """Environments that failed once and never again, and so were taken to pass."""
        tallied = [(p, self.tally(p)) for p in self.probes.values() if self.failure and p.outcomes]
        return [
            probe
            for probe, tally in tallied
            if self.failure
            and tally
            and not tally.failures
            and any(map(self.failure.is_shown_by, probe.outcomes))
        ]

    def _is_stray(self, passes: int, failures: int) -> bool:
        return failures == 1 and passes >= self._patience()

    def _is_suspect_mixture(self, probe: Probe) -> bool:
        is_forced = probe.trial.resolution.forced and probe is not self._origin
        return is_forced and not self.trusts_overrides

    @property
    def rate_tally(self) -> Tally:
        assert self._origin
        return self.tally(self._origin) or Tally()

    def run_again(self, probe: Probe) -> bool:
        before = len(probe.outcomes)
        return len(self.run(probe, before + 1)) > before

    def log(self, phase: str, probe: Probe, remark: str = "") -> None:
        summary = probe.summary if len(probe.summary) < 80 else probe.summary[:75] + "...)"
        remark = ", ".join(filter(None, ["stepped around" * (probe.side is Side.SKIP), remark]))
        self.context.log(
            f"{phase:>8}  {probe.name}: {summary}" + (f"  [{remark}]" if remark else "")
        )

    def close(self) -> None:
        for probe in self._built:
            probe.first.close()

    def _weigh(self, probe: Probe) -> Side:
        tally = self.tally(probe)
        if tally and all(tally) and not self.flaky:
            self._turn_flaky(probe)
            raise StartOver
        return Side.SKIP if tally is None else Side.BAD if tally.failures else Side.GOOD

    def _turn_flaky(self, probe: Probe) -> None:
        if not self.flaky:
            self.flaky = True
            self.context.log(
                f"{probe.name} both passes and fails: the search goes on as with --flaky"
            )

    def _failures(self, probe: Probe) -> list[Run]:
        return [o for o in probe.outcomes if mentions(o, self.question.match_text or "")]

    def _repeat_while_passing(self, probe: Probe, runs: int) -> None:
        def is_passing() -> bool:
            if self.failure is None:
                return all(outcome.verdict == "pass" for outcome in probe.outcomes)
            return (tally := self.tally(probe)) is not None and not tally.failures

        while len(probe.outcomes) < runs and is_passing() and self.run_again(probe):
            if len(probe.outcomes) % 25 == 0:
                self.log("repeat", probe, f"up to {runs} runs")

    def _patience(self) -> int:
        return math.ceil(math.log(1 - self.question.confidence) / math.log(1 - LOWEST_RATE))


def _duration(probe: Probe) -> float:
    """The quickest run: the first may also have compiled bytecode."""
    return max(0.01, min(outcome.duration for outcome in probe.outcomes))


def _affordable(probe: Probe) -> int:
    return max(1, min(REPEATS, int(REPEAT_SECONDS / _duration(probe))))
