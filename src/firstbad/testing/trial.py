"""One recipe, on trial. It resolves and builds only if the cache cannot answer."""

import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

from firstbad.config.case import Case
from firstbad.envs.environment import Environment
from firstbad.envs.request import Resolution
from firstbad.envs.spec import Recipe
from firstbad.envs.uv import Refusal, still_stands
from firstbad.files import digest
from firstbad.model.revisions import order, satisfies
from firstbad.results.cells import JUDGED
from firstbad.runner.outcome import Outcome, now
from firstbad.testing.context import FROM_OUTSIDE, Lab

# Until 3.12, `python -m venv` came with setuptools, so old releases use it without saying so.
_LACKS_SETUPTOOLS = tuple(
    f"ModuleNotFoundError: No module named '{module}'" for module in ("pkg_resources", "setuptools")
)
_OLD_SETUPTOOLS = "setuptools<70"


class Trial:
    def __init__(self, lab: Lab, recipe: Recipe, keep_in: Path | None = None) -> None:
        self.lab, self.recipe, self._keep_in = lab, recipe, keep_in
        self.notes: list[str] = []
        self.fresh_runs: dict[str, int] = {}
        self.did_fresh_work = False
        self._lock = threading.RLock()
        self._resolution: Resolution | None = None
        self._environment: Environment | None = None
        self._is_loaded = False
        self._obstacle: Outcome | None = None
        self._seeded: Trial | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def resolution(self) -> Resolution:
        with self._lock:
            if self._resolution is None:
                self._resolution = self._remembered_resolution()
            if self._resolution is None:
                python = self.lab.interpreter(self.recipe.target.python)
                request, target = self.recipe.request, self.recipe.target
                self._resolution = self.lab.resolver.resolve(request, target, python)
                self.did_fresh_work = True
            return self._resolution

    @property
    def python_version(self) -> str:
        wanted = self.recipe.target.python
        return wanted if self.recipe.obstacle else self.lab.interpreter(wanted).version

    def is_known(self, case: Case) -> bool:
        """Whether there is an answer without resolving, building or running anything."""
        if self._resolution is None:
            self._resolution = self._remembered_resolution()
        return self._resolution is not None and bool(self.outcomes(case, 0))

    def for_case(self, case: Case) -> "Trial":
        """This trial, or its twin with setuptools where only that is missing."""
        if (
            self.outcomes(case)[0].signature not in _LACKS_SETUPTOOLS
            or "setuptools" in {*self.resolution.pins, *self.recipe.request.without}
            or order(self.python_version) >= order("3.12")
        ):
            return self
        with self._lock:
            if self._seeded is None:
                request = replace(
                    self.recipe.request,
                    requirements=(*self.recipe.request.requirements, _OLD_SETUPTOOLS),
                    undated=("setuptools",),
                )
                self._seeded = Trial(self.lab, replace(self.recipe, request=request))
                self._seeded.notes.append("setuptools added: it is imported, but not declared")
        return self if self._seeded.resolution.failure else self._seeded

    def outcomes(self, case: Case, at_least: int = 1) -> list[Outcome]:
        """Every run of the case in this environment so far, or the reason that it cannot run."""
        if obstacle := self._known_obstacle(case):
            return [obstacle]
        key = self._key(case.name, case.source, case.timeout, case.stall, case.memory, case.short)
        known = self.lab.memory.recall(key)
        while len(known) < at_least and all(outcome.verdict in JUDGED for outcome in known):
            if obstacle := self.prepare():
                return [obstacle]
            assert self._environment
            known.append(self.lab.run(case, self._environment.python, self.recipe.surroundings))
            self.lab.memory.add(key, known[-1])
            self.fresh_runs[case.name] = self.fresh_runs.get(case.name, 0) + 1
        return known

    def prepare(self) -> Outcome | None:
        """Make the environment ready for cases, or say why it cannot be used."""
        with self._lock:
            return None if self._is_loaded else self.build() or self._load()

    def build(self) -> Outcome | None:
        return self._known_obstacle() or self.install()

    def install(self) -> Outcome | None:
        """Install the environment, even one that is known not to load, or say why that fails."""
        with self._lock:
            if self._environment:
                return None
            if self.recipe.obstacle or self.resolution.failure:
                return self._known_obstacle()
            python = self.lab.interpreter(self.recipe.target.python)
            folder = self._keep_in or self.lab.cache.new_folder()
            environment = Environment(folder, python, self.lab.cache)
            if self.resolution.from_source:
                self.lab.say(f"building {', '.join(self.resolution.from_source)} from source")
            try:
                with self.lab.large_install if self.resolution.is_large else threading.Lock():
                    environment.install(self.resolution, self.lab.uv)
            except Refusal as refusal:
                environment.delete()
                return self._block(self._no_install(refusal.summary, str(refusal), now()))
            self._environment = environment
            return None

    def share_bytecode(self) -> None:
        if self._environment:
            self._environment.share_bytecode()

    def close(self) -> None:
        """Delete the environment. The trial stays usable, and builds it again if it must."""
        with self._lock:
            if self._seeded:
                self._seeded.close()
            if not self.lab.wardens.closed:
                self.share_bytecode()
            if self._environment and not self._keep_in:
                self._environment.delete()
            self._environment, self._is_loaded = None, False

    def _load(self) -> Outcome | None:
        assert self._environment
        self._environment.borrow_bytecode()
        # A GPU can go away between runs (no login session, say), so prove it every time.
        surroundings, before = self.recipe.surroundings, self.lab.memory.recall(self._key())
        outcome = before[-1] if before and not surroundings.gpu else None
        if outcome is None or outcome.verdict != "pass":
            outcome = Outcome(verdict="pass", date=now())
            if self.recipe.load_check:
                check = Case("load_check", self.recipe.load_check)
                outcome = self.lab.run(check, self._environment.python, surroundings)
            if outcome.verdict != "pass":
                why = f"the load check failed: {outcome.signature or outcome.reason}"
                may_pass_later = (
                    surroundings.gpu
                    or outcome.verdict == "hang"
                    or outcome.signature in FROM_OUTSIDE
                )
                outcome = outcome.model_copy(update={"verdict": "no-load", "reason": why})
                return self._block(outcome, remember=not may_pass_later)
            self.lab.memory.add(self._key(), outcome)
        self._is_loaded = True
        return None

    def _block(self, obstacle: Outcome, *, remember: bool = True) -> Outcome:
        if remember:
            self.lab.memory.add(self._key(), obstacle)
        self._obstacle, self.did_fresh_work = obstacle, True
        return obstacle

    def _remembered_resolution(self) -> Resolution | None:
        if self.recipe.obstacle:
            return Resolution()
        python = self.lab.interpreter(self.recipe.target.python)
        return self.lab.resolver.remembered(self.recipe.request, self.recipe.target, python)

    def _known_obstacle(self, case: Case | None = None) -> Outcome | None:
        if self.recipe.obstacle:
            verdict, reason = self.recipe.obstacle
            return Outcome(verdict=verdict, reason=reason, date=now())
        resolution = self.resolution
        if resolution.failure:
            return self._no_install(resolution.failure, resolution.log, resolution.date)
        if case and not satisfies(self.python_version, case.requires_python):
            why = f"the case requires Python {case.requires_python}"
            return Outcome(verdict="not-run", reason=why, date=resolution.date)
        for last in self.lab.memory.recall(self._key())[-1:]:
            if last.verdict == "no-load" or (
                last.verdict != "pass" and still_stands(last.reason, last.date)
            ):
                return last
        return self._obstacle

    def _no_install(self, reason: str, log: str, date: str) -> Outcome:
        scrub = self.lab.scrub
        return Outcome(verdict="no-install", reason=scrub(reason), log=scrub(log), date=date)

    def _key(self, *case: object) -> str:
        """For a case's runs or, with no arguments, for whether the environment is usable."""
        environment = (self.resolution.pins, self.python_version, self.lab.machine.id)
        return digest(environment, asdict(self.recipe.surroundings), self.recipe.load_check, case)
