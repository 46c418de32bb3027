"""The environments that a search has opened, and the runs that it has seen in each."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median

from firstbad.bisection.options import SearchOptions
from firstbad.bisection.overlap import Disturbed, OverlapGuard
from firstbad.bisection.space import Space
from firstbad.config.case import Case
from firstbad.envs.request import Resolution
from firstbad.envs.spec import EnvSpec
from firstbad.matrix.progress import activity
from firstbad.model.metrics import METRICS
from firstbad.model.revisions import ABSENT, PYTHON, Pins
from firstbad.model.runs import Run, verdict_word
from firstbad.model.suites import only_test, without_tests
from firstbad.search.flaky import affordable_repeats
from firstbad.testing.output import ExpectedOutput
from firstbad.testing.prefetch import Prefetcher, Wish
from firstbad.testing.results import Result, Tester
from firstbad.testing.rulers import Ruler
from firstbad.text import Log, counted, shorten

REFERENCE_SECONDS = 5  # for the runs that show which parts of the output vary


@dataclass(eq=False)
class Probe:
    name: str
    spec: EnvSpec
    is_cell: bool = False  # of the matrix
    is_check: bool = False  # It tests the answer, and is no part of finding it.
    result: Result | None = None
    runs: list[Run] = field(default_factory=list)

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.failed]

    @property
    def always_passes(self) -> bool:
        return all(run.passed for run in self.runs)

    @property
    def duration(self) -> float:
        """What one more run would take, now that the bytecode is compiled."""
        return min(run.duration - run.compiling for run in self.runs)

    @property
    def summary(self) -> str:
        alike = self.failures or self.runs
        word = verdict_word(alike[0].verdict)
        simulator = self.spec.setup.simulator
        if simulator and alike[0].passed:  # A simulator cannot vouch for a pass.
            word = "ran"
        if len(self.runs) > 1:
            word += f" {len(alike)}/{len(self.runs)}"
        if simulator:
            word += f" on {simulator}"
        detail = alike[0].signature if alike[0].is_judged else alike[0].reason
        return f"{word} ({detail})" if detail else word


class Probes:
    """All that a search has learned. It outlasts a restart."""

    def __init__(
        self,
        space: Space,
        tester: Tester,
        options: SearchOptions,
        log: Log,
        on_cell: Callable[[Result], object] = lambda _: None,
        file_names: Mapping[str, str] | None = None,
        jobs: int = 1,
    ) -> None:
        """`file_names` has the file or folder that the user gave as --good or --bad, if any."""
        self.file_names = file_names or {}
        self.space, self.options, self.log = space, options, log
        self._tester, self._on_cell = tester, on_cell
        self.is_flaky = (options.flaky or space.case.settings.flaky) and not options.metric
        self.trusts_forced = True  # until a mixture is seen to fail merely for being one
        self.opened: dict[str, Probe] = {}
        self._prefetcher = Prefetcher(tester, jobs)
        self._guard = OverlapGuard(self._prefetcher)
        self._expected: ExpectedOutput | None = None
        self.ignored: frozenset[str] = frozenset()  # tests whose failures do not count
        self._test: str | None = None  # the only one that counts
        self._focus: tuple[str, ...] = ()  # the only ones that are run
        self._ruler: Ruler | None = None
        self._parts: dict[str, Probes] = {}

    def for_test(self, test: str, focus: tuple[str, ...]) -> "Probes":
        """For a search that follows one test."""
        part = self._part(test)
        part._test, part._focus = test, focus
        return part

    def for_ruler(self, name: str, ruler: Ruler) -> "Probes":
        """For a search that goes by a measurement. After a restart, it has the newer threshold."""
        part = self._part(name)
        ruler.seen |= part._ruler.seen if part._ruler else {}
        part._ruler = ruler
        return part

    def _part(self, name: str) -> "Probes":
        """It sees the same runs in its own way, since the tester's cache serves them all."""
        if name not in self._parts:
            part = Probes(
                self.space, self._tester, self.options, self.log, file_names=self.file_names
            )
            part._prefetcher, part._guard = self._prefetcher, self._guard
            self._parts[name] = part
        return self._parts[name]

    def twin_of(self, probe: Probe) -> Probe:
        return self.open(probe.spec, probe.name)

    @property
    def everything_opened(self) -> list[Probe]:
        return [probe for each in (self, *self._parts.values()) for probe in each.opened.values()]

    def ignore_tests(self, tests: Iterable[str]) -> None:
        self.ignored = frozenset(tests)
        for probe in self.opened.values():
            if probe.result:
                probe.runs = self._as_counted(probe, probe.result.runs)

    def run_only(self, probe: Probe, tests: tuple[str, ...]) -> Run:
        case = self.space.case_for(probe.spec).invoked(only_tests=tests)
        return self._guard.test(Wish(probe.spec, case)).runs[0]

    def open(self, spec: EnvSpec, name: str, *, is_check: bool = False) -> Probe:
        return self.opened.setdefault(spec.key, Probe(name, spec, is_check=is_check))

    def at(self, pins: Pins) -> Probe:
        """These pins, with everything else resolved afresh."""
        is_cell = list(pins) == self.space.factors
        named = ", ".join(f"{factor} {v}" for factor, v in pins.items() if v != ABSENT)
        probe = self.open(self.space.at(pins), named or f"no {', '.join(pins)}")
        probe.is_cell |= is_cell
        return probe

    def resolution(self, probe: Probe) -> Resolution:
        activity.debug("choosing dependencies for %s", probe.name or "the next test")
        return self._tester.resolve(probe.spec)

    def pins(self, probe: Probe) -> Pins:
        """Python and all that is installed, under the axes' names."""
        axes = {real: axis for axis, real in probe.spec.setup.installed_as.items()}
        resolution = self.resolution(probe)
        installed = {
            axes.get(n, n): v for n, v in resolution.pins.items() if n not in resolution.tools
        }
        return installed | probe.spec.setup.simulated_pins | {PYTHON: probe.spec.target.python}

    @contextmanager
    def in_parallel(self) -> Iterator[None]:
        """Around one attempt. If it is disturbed, the next starts from the runs that were alone."""
        try:
            with self._prefetcher.opened():
                yield
        except Disturbed:
            self.log("runs side by side gave different results, so they now go one at a time")
            self._prefetcher.stop_overlapping()
            for probe in self.everything_opened:
                probe.result, probe.runs = None, []
            raise
        for probe in self.everything_opened:  # A wrong guess was tested too, and so is counted.
            probe.result = probe.result or self._prefetcher.ran_in(probe.spec)

    @contextmanager
    def planning(
        self, runs: int = 1, *, provisional: bool = False
    ) -> Iterator[Callable[[Iterable[Probe]], None]]:
        """Gives a function that takes the probes which are likely to be run, the next one first."""
        with self._prefetcher.planning() as expect:
            yield lambda probes: expect(
                Wish(p.spec, self._case(p), runs, provisional) for p in probes
            )

    def prepare(self, specs: Iterable[EnvSpec]) -> None:
        """Build these in the background, for runs that come much later."""
        self._prefetcher.prepare(Wish(spec, self.space.case_for(spec)) for spec in specs)

    def run(
        self, probe: Probe, at_least: int = 1, *, alone: bool = False, provisional: bool = False
    ) -> None:
        """With `alone`, one of its runs has the machine to itself.

        If it is `provisional`, the load check waits until the probe is next run without that.
        """
        activity.debug("%s %s", "testing" if probe.runs else "installing and testing", probe.name)
        case = self._case(probe)
        probe.result = self._guard.test(Wish(probe.spec, case, at_least, provisional), alone=alone)
        while self._ruler and self._ruler.needs_more(probe.spec.key, probe.result.runs):
            probe.result = self._tester.test(probe.spec, case, len(probe.result.runs) + 1)
        probe.runs = self._as_counted(probe, probe.result.runs)
        if probe.is_cell and not probe.result.is_provisional:
            self._on_cell(probe.result)

    def repeat(self, probe: Probe, most_runs: int, *, until: Callable[[], object]) -> None:
        with self.planning(most_runs - 1) as expect:  # The last is left to be made alone.
            expect([probe])
            while len(probe.runs) < most_runs and probe.runs[-1].is_judged and not until():
                self.run(probe, len(probe.runs) + 1, alone=len(probe.runs) + 1 == most_runs)
                if len(probe.runs) % 25 == 0:
                    self.show("repeat", probe, f"repeating it, up to {most_runs} times")

    def expect_output_of(self, probe: Probe) -> None:
        self._expected = None
        self.run(probe)
        if len(probe.runs) == 1:
            time.sleep(1)  # so that a clock in the output is seen to move
        self.run(probe, 1 + affordable_repeats(probe.duration, REFERENCE_SECONDS))
        self._expected = ExpectedOutput(probe.runs, self._versions(probe), self.options.tolerance)

    def show(self, phase: str, probe: Probe, remark: str = "") -> None:
        line = f"{phase:>8}  {probe.name}: {self.outcome(probe)}"
        self.log(f"{line}; {remark}" if remark else line)

    def outcome(self, probe: Probe) -> str:
        return self._figure(probe) or shorten(probe.summary, 100)

    def _case(self, probe: Probe) -> Case:
        case = self.space.case_for(probe.spec)
        return case.invoked(only_tests=self._focus) if self._focus else case

    def _figure(self, probe: Probe) -> str:
        runs = probe.result.runs if probe.result else []
        if not (self.options.metric and all(run.passed for run in runs)):
            return ""
        metric = METRICS[self.options.metric]
        samples = metric.samples(runs)
        side = f", which counts as {metric.worse}" if probe.failures else ""
        return (
            f"{metric.show(median(samples))} in {counted(len(samples), 'run')}{side}"
            if samples
            else ""
        )

    def _as_counted(self, probe: Probe, runs: list[Run]) -> list[Run]:
        if self._ruler:
            return self._ruler.judge(runs)
        if self._test:
            return [only_test(run, self._test) for run in runs]
        runs = [without_tests(run, self.ignored) for run in runs]
        if self._expected:
            return [self._expected.check(run, self._versions(probe)) for run in runs]
        return runs

    def _versions(self, probe: Probe) -> Pins:
        assert probe.result
        return self.pins(probe) | {PYTHON: probe.result.python}
