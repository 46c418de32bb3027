"""Use free cores for the runs that a search is likely to ask for.

The runs go into the tester's cache, where the search finds them. One core is always left for
whatever it asks for now, and work that it no longer expects is stopped. A case that has started
is given time to end by itself.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from firstbad.config.case import Case
from firstbad.envs.spec import EnvSpec
from firstbad.runner import cancellation
from firstbad.runner.cancellation import Cancellation, Cancelled
from firstbad.testing.results import Result, Tester

SPARE_ENVIRONMENTS = 2  # kept on disk, beside one for each core
PATIENCE = 5  # seconds, for work to stop


class Wish(NamedTuple):
    spec: EnvSpec
    case: Case
    runs: int = 1
    provisional: bool = False


@dataclass(eq=False)
class _Task:
    """One case in one environment."""

    spec: EnvSpec
    case: Case
    provisional: bool
    done: int = 0  # runs
    is_over: bool = False  # There is no more to be done for it in advance.
    result: Result | None = None
    jobs: list[Cancellation] = field(default_factory=list)  # each makes one run


class Prefetcher:
    def __init__(self, tester: Tester, jobs: int) -> None:
        self._tester, self._jobs = tester, jobs
        self._changed = threading.Condition()
        self._tasks: dict[tuple[object, ...], _Task] = {}
        self._plans: list[list[tuple[_Task, int]]] = []  # the innermost last
        self._preparations: list[tuple[Cancellation, threading.Thread]] = []
        self._asked: _Task | None = None
        self._is_working = False  # whether the search's own thread is running something
        self.is_open = self._is_paused = False
        self._grace: float = PATIENCE  # for a wrong guess to end; after that it may be hanging
        self._built: dict[str, EnvSpec] = {}  # the last used comes last

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Wishes are worked on only in here."""
        self.is_open = True
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            self._grace = 0
            raise
        finally:
            with self._changed:
                self.is_open = False
                self._cancel_unwanted()
                self._changed.wait_for(lambda: not self._running, self._grace + PATIENCE)
            for job, thread in self._preparations:
                job.cancel()
                thread.join(PATIENCE)

    def test(self, wish: Wish) -> Result:
        with self._changed:
            task = self._asked = self._task(wish)
            self._keep_built(wish.spec)
            if task.jobs:
                self._start_jobs()
            self._changed.wait_for(lambda: task.done >= wish.runs or not task.jobs)
            self._is_working = task.done < wish.runs
            self._start_jobs()
        try:
            result = self._run(task, wish.runs)
        finally:
            self._asked, self._is_working = None, False
        with self._changed:
            self._note(task, result)
        return result

    @contextlib.contextmanager
    def planning(self) -> Iterator[Callable[[Iterable[Wish]], None]]:
        """Gives a function that takes wishes, the likeliest first, in place of its earlier ones.

        Nothing starts until the next test. A plan that is made within another comes before it.
        """
        plan: list[tuple[_Task, int]] = []
        # Enough that a core which ends early has more to do.
        most = 2 * self._jobs - 1 if self._jobs > 1 and self.is_open else 0

        def expect(wishes: Iterable[Wish]) -> None:
            nearest = list(islice(wishes, most))
            with self._changed:
                plan[:] = [(self._task(wish), wish.runs) for wish in nearest]
                self._cancel_unwanted()

        with self._changed:
            self._plans.append(plan)
        try:
            yield expect
        finally:
            with self._changed:
                self._plans.pop()
                self._cancel_unwanted()

    def prepare(self, wishes: Iterable[Wish]) -> None:
        """It mostly waits for other programs and runs no case, so it takes none of the cores."""

        def work(job: Cancellation) -> None:
            with contextlib.suppress(Exception), cancellation.under(job):
                for wish in wishes:
                    self._tester.prepare(wish.spec, wish.case)

        if self._jobs > 1 and self.is_open:
            job = Cancellation()
            thread = threading.Thread(target=work, args=(job,), daemon=True)
            self._preparations.append((job, thread))
            thread.start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the work that has begun, and starts no more meanwhile."""
        with self._changed:
            self._is_paused = True
            self._changed.wait_for(lambda: not self._running)
        try:
            yield
        finally:
            self._is_paused = False

    def stop_overlapping(self) -> None:
        with self.paused():
            self._tester.stop_overlapping()
            for task in self._tasks.values():
                task.done = 0

    def ran_in(self, spec: EnvSpec) -> Result | None:
        """What the case did there, if this command has run it there."""
        results = (task.result for task in self._tasks.values() if task.spec == spec)
        return next((result for result in results if result and result.new_runs), None)

    @property
    def _running(self) -> list[_Task]:
        return [task for task in self._tasks.values() for _ in task.jobs]

    @property
    def _wanted(self) -> list[tuple[_Task, int]]:
        return list(chain.from_iterable(reversed(self._plans))) if self.is_open else []

    def _task(self, wish: Wish) -> _Task:
        key = wish.spec.key, wish.case.invocation.only_tests, wish.provisional
        return self._tasks.setdefault(key, _Task(wish.spec, wish.case, wish.provisional))

    def _run(self, task: _Task, runs: int) -> Result:
        return self._tester.test(task.spec, task.case, runs, provisional=task.provisional)

    def _cancel_unwanted(self) -> None:
        for task in set(self._running) - {task for task, _ in self._wanted}:
            for job in task.jobs:
                job.cancel(self._grace)

    def _start_jobs(self) -> None:
        for task, runs in () if self._is_paused else self._wanted:
            while self._may_start(task, runs):
                task.jobs.append(job := Cancellation())
                threading.Thread(target=self._work, args=(task, job), daemon=True).start()

    def _may_start(self, task: _Task, runs: int) -> bool:
        running = self._running + [self._asked] * self._is_working
        begun = running.count(task)
        if task.is_over or task.done + begun >= runs or len(running) >= self._jobs:
            return False
        if begun and not task.done:  # The first run builds the environment, and may show it broken.
            return False
        return task is self._asked or len(running) - running.count(self._asked) < self._jobs - 1

    def _work(self, task: _Task, job: Cancellation) -> None:
        result, is_over = None, True
        try:
            with cancellation.under(job):
                if self._tester.may_overlap(task.spec, task.case):
                    result = self._run(task, task.done + 1)
                else:
                    self._tester.prepare(task.spec, task.case)
        except Cancelled:
            is_over = False
        except Exception:
            pass  # If the search does come here, it will meet the error itself.
        with self._changed:
            task.jobs.remove(job)
            if result:
                self._note(task, result)
            else:
                task.is_over |= is_over
            self._keep_built(task.spec)
            self._start_jobs()
            self._changed.notify_all()

    def _note(self, task: _Task, result: Result) -> None:
        task.result, task.done = result, max(task.done, len(result.runs))
        task.is_over |= not result.runs[-1].is_judged
        if self.is_open and (last := result.runs[-1]).verdict != "hang":
            self._grace = max(self._grace, PATIENCE + 2 * last.duration)

    def _keep_built(self, spec: EnvSpec) -> None:
        self._built.pop(spec.key, None)
        self._built[spec.key] = spec
        if len(self._built) > self._jobs + SPARE_ENVIRONMENTS:
            self._tester.release(self._built.pop(next(iter(self._built))))
