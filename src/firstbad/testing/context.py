"""The shared equipment of one command: index, cache, uv, supervisors and the machine's capacity."""

import sys
import threading
from pathlib import Path
from typing import Self

from firstbad.config.case import Case
from firstbad.envs.cache import Cache
from firstbad.envs.interpreter import Interpreter, find_interpreter
from firstbad.envs.resolve import Resolver
from firstbad.envs.uv import Uv
from firstbad.model.conditions import RunSettings
from firstbad.model.runs import Run
from firstbad.runner.machine import this_machine
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.scrub import Scrubber
from firstbad.sources.index import Index
from firstbad.sources.settings import find_sources
from firstbad.testing.capacity import Capacity, most_jobs
from firstbad.testing.run_cache import RunCache
from firstbad.text import Log
from firstbad.workloads.execute import execute


class Context:
    def __init__(self, log: Log, *, jobs: int | None = None, rerun: bool = False) -> None:
        self.log = log
        self.machine = this_machine()
        self.cache = Cache()
        self.supervisors = SupervisorPool()
        sources = find_sources()
        self.index = Index(sources, self.cache.root / "releases")
        self.uv = Uv(sources, self.cache.wheels, self.supervisors)
        self.resolver = Resolver(
            self.index, self.uv, self.cache.root / "resolutions", reuse=not rerun
        )
        self.memory = RunCache(self.cache.root / "verdicts", reuse=not rerun)
        most = most_jobs()
        if jobs and jobs > most:
            log(
                f"running {most} at once, not {jobs}: more would make cases slow enough to misjudge"
            )
        self.capacity = Capacity(
            min(jobs or most, most), self.cache.root / "gpu.lock", lambda: self.supervisors.closed
        )
        self.scrub = Scrubber.for_this_user(s.address for s in sources.by_priority).with_folders(
            {
                str(self.cache.root): "<cache>",
                str(self.cache.wheels): "<cache>",
                sys.prefix: "<firstbad>",
            }
        )
        self.large_install = threading.Lock()  # One at a time, so that the disk checks hold.
        self._interpreters: dict[str, Interpreter] = {}
        self._lock = threading.Lock()
        self._errors: list[BaseException] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.cache.close()
                self.cache.trim(self.uv)
        finally:
            self.supervisors.close()
            self.cache.close(patience=1)

    def stop(self, error: BaseException) -> BaseException:
        """End every running job. Returns the error that first made anyone stop."""
        self._errors.append(error)
        self.supervisors.close()
        return self._errors[0]

    def interpreter(self, version: str) -> Interpreter:
        with self._lock:
            if version not in self._interpreters:
                found = find_interpreter(version, self.machine.platform, self.uv)
                self._interpreters[version] = found
                self.scrub = self.scrub.with_folders({found.prefix: "<python>"})
            return self._interpreters[version]

    def run(self, case: Case, python: Path, settings: RunSettings) -> Run:
        """One run. If the case was killed from outside, a second, with the machine to itself."""
        for width in (self.capacity.width(case.memory), self.capacity.jobs):
            with self.capacity.reserve(width, gpu=settings.gpu):
                outcome = execute(case, python, settings, self.supervisors, self.scrub)
            if not outcome.was_killed_from_outside:
                break
        return outcome
