"""The unit of work, one combination with its cases, and running units on this machine."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Protocol

from firstbad.config.case import Case
from firstbad.envs.planner import Planner
from firstbad.envs.spec import EnvSpec
from firstbad.files import slug
from firstbad.model.revisions import Pins, label
from firstbad.results.cells import Record
from firstbad.testing.context import Context
from firstbad.testing.judge import judge
from firstbad.testing.trial import Trial

LONGEST_WAIT_FOR_BYTECODE = 20

OnRecord = Callable[[Record], None]


@dataclass(frozen=True)
class Unit:
    pins: Pins
    cases: Sequence[Case]
    long: bool = False
    runs: int | None = None


class Runner(Protocol):
    def run(self, units: Sequence[Unit], on_record: OnRecord) -> None: ...


def environments(planner: Planner, unit: Unit) -> Iterator[tuple[EnvSpec, list[Case]]]:
    """Cases share an environment, unless they declare dependencies of their own."""
    groups = defaultdict(list)
    for case in unit.cases:
        groups[case.dependencies].append(case)
    for dependencies, cases in groups.items():
        spec = planner.spec(unit.pins, dependencies)
        yield spec, [sized(case, spec, planner, long=unit.long) for case in cases]


def sized(case: Case, spec: EnvSpec, planner: Planner, *, long: bool) -> Case:
    """In a matrix about a GPU, a long case is long only there; elsewhere it is a short control."""
    is_control = not spec.settings.gpu and any(
        planner.catalog.package(axis).gpu for axis in planner.axes
    )
    return case.sized(long=long and not is_control)


def _staggered(units: Sequence[Unit]) -> list[Unit]:
    """Each release's first environment goes early, so the rest need not wait for its bytecode."""
    groups = [list(same) for _, same in groupby(units, lambda unit: next(iter(unit.pins.values())))]
    ordered = [group[0] for group in groups[:1]]
    for group, following in pairwise([*groups, []]):
        ordered += [*following[:1], *group[1:]]
    return ordered


class LocalRunner:
    def __init__(self, context: Context, planner: Planner, keep: Path | None = None) -> None:
        self._context, self._planner, self._keep = context, planner, keep
        self._compiled: dict[str, threading.Event] = {}
        # One queue for all cases, so that environments end one by one and the next can be built.
        self._cases = ThreadPoolExecutor(context.capacity.jobs)

    def run(self, units: Sequence[Unit], on_record: OnRecord) -> None:
        # One environment more than there are slots, so that the next is built while cases run.
        with ThreadPoolExecutor(self._context.capacity.jobs + 1) as pool:
            self._finish(
                [pool.submit(self.run_unit, unit, on_record) for unit in _staggered(units)]
            )

    def run_unit(self, unit: Unit, on_record: OnRecord) -> None:
        for spec, cases in environments(self._planner, unit):
            name = slug(label(unit.pins), cases[0].dependencies)
            keep_in = self._keep.resolve() / name if self._keep else None
            with Trial(self._context, spec, keep_in) as trial:
                waiting = []
                for case in cases:
                    if unit.runs is None and trial.is_known(case):
                        on_record(judge(trial, case))
                    else:
                        waiting.append(case)
                if waiting:
                    self._run_cases(trial, waiting, unit.runs, on_record)
                if keep_in and trial.install() is None:
                    self._context.log(f"kept the environment; its Python is {keep_in}/bin/python")

    def _run_cases(
        self, trial: Trial, cases: list[Case], runs: int | None, on_record: OnRecord
    ) -> None:
        def run(case: Case) -> None:
            on_record(judge(trial, case, runs))

        if trial.resolution.is_large and not all(map(trial.is_known, cases)):
            self._compile_once(trial, lambda: run(cases.pop()))
        if not all(map(trial.is_known, cases)) or runs:
            trial.prepare()
        self._finish([self._cases.submit(run, case) for case in cases])

    def _compile_once(self, trial: Trial, run_quickest: Callable[[], None]) -> None:
        """The first import of a large wheel compiles it. Let one process do that for all."""
        sizes, pins = trial.resolution.sizes, trial.resolution.pins
        largest = max(sizes, key=sizes.__getitem__)
        mine = threading.Event()
        compiled = self._compiled.setdefault(f"{largest}=={pins[largest]}", mine)
        try:
            trial.build()
            if compiled is not mine:
                compiled.wait(LONGEST_WAIT_FOR_BYTECODE)
                return
            if trial.spec.load_check:
                trial.prepare()
            else:
                run_quickest()
            trial.share_bytecode()
        finally:
            mine.set()

    def _finish(self, futures: list[Future[None]]) -> None:
        try:
            for future in as_completed(futures):
                future.result()
        except BaseException as error:
            for future in futures:
                future.cancel()
            # Stopping makes the other threads fail too; the first error is the one to report.
            raise self._context.stop(error) from None
