"""One spec, on trial. It resolves and builds only if the cache cannot answer."""

import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

from firstbad.config.case import Case
from firstbad.envs.environment import Environment
from firstbad.envs.request import Resolution
from firstbad.envs.spec import EnvSpec
from firstbad.envs.uv import Refusal, still_stands
from firstbad.files import digest
from firstbad.model.revisions import order, satisfies
from firstbad.model.runs import JUDGED, Run, now
from firstbad.runner import shell
from firstbad.testing.context import Context

# Until 3.12, `python -m venv` came with setuptools, so old releases use it without saying so.
_LACKS_SETUPTOOLS = tuple(
    f"ModuleNotFoundError: No module named '{module}'" for module in ("pkg_resources", "setuptools")
)
_OLD_SETUPTOOLS = "setuptools<70"


class Trial:
    def __init__(self, context: Context, spec: EnvSpec, keep_in: Path | None = None) -> None:
        self.context, self.spec, self._keep_in = context, spec, keep_in
        self.notes: list[str] = []
        self.fresh_runs: dict[str, int] = {}
        self.did_fresh_work = False
        self._lock = threading.RLock()
        self._resolution: Resolution | None = None
        self._environment: Environment | None = None
        self._is_loaded = False
        self._obstacle: Run | None = None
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
                python = self.context.interpreter(self.spec.target.python)
                request, target = self.spec.request, self.spec.target
                self._resolution = self.context.resolver.resolve(request, target, python)
                self.did_fresh_work = True
            return self._resolution

    @property
    def python_version(self) -> str:
        wanted = self.spec.target.python
        return wanted if self.spec.obstacle else self.context.interpreter(wanted).version

    def is_known(self, case: Case) -> bool:
        """Whether there is an answer without resolving, building or running anything."""
        if self._resolution is None:
            self._resolution = self._remembered_resolution()
        return self._resolution is not None and bool(self.outcomes(case, 0))

    def for_case(self, case: Case) -> "Trial":
        """This trial, or its twin with setuptools where only that is missing."""
        if (
            self.outcomes(case)[0].signature not in _LACKS_SETUPTOOLS
            or "setuptools" in {*self.resolution.pins, *self.spec.request.without}
            or order(self.python_version) >= order("3.12")
        ):
            return self
        with self._lock:
            if self._seeded is None:
                request = replace(
                    self.spec.request,
                    requirements=(*self.spec.request.requirements, _OLD_SETUPTOOLS),
                    undated=("setuptools",),
                )
                self._seeded = Trial(self.context, replace(self.spec, request=request))
                self._seeded.notes.append("setuptools added: it is imported, but not declared")
        return self if self._seeded.resolution.failure else self._seeded

    def outcomes(self, case: Case, at_least: int = 1) -> list[Run]:
        """Every run of the case in this environment so far, or the reason that it cannot run."""
        if obstacle := self._known_obstacle(case):
            return [obstacle]
        key = self._key(
            case.name, case.source, case.timeout, case.stall, case.memory, case.short, case.share
        )
        known = self.context.memory.recall(key)
        while len(known) < at_least and all(outcome.verdict in JUDGED for outcome in known):
            if obstacle := self.prepare():
                return [obstacle]
            assert self._environment
            known.append(self.context.run(case, self._environment.python, self.spec.settings))
            self.context.memory.add(key, known[-1])
            self.fresh_runs[case.name] = self.fresh_runs.get(case.name, 0) + 1
        return known

    def prepare(self) -> Run | None:
        """Make the environment ready for cases, or say why it cannot be used."""
        with self._lock:
            return None if self._is_loaded else self.build() or self._load()

    def build(self) -> Run | None:
        return self._known_obstacle() or self.install()

    def install(self) -> Run | None:
        """Install the environment, even one that is known not to load, or say why that fails."""
        with self._lock:
            if self._environment:
                return None
            if self.spec.obstacle or self.resolution.failure:
                return self._known_obstacle()
            python = self.context.interpreter(self.spec.target.python)
            folder = self._keep_in or self.context.cache.new_folder()
            environment = Environment(folder, python, self.context.cache)
            if self.resolution.from_source:
                self.context.log(f"building {', '.join(self.resolution.from_source)} from source")
            try:
                with self.context.large_install if self.resolution.is_large else threading.Lock():
                    environment.install(self.resolution, self.context.uv)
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
            if not self.context.supervisors.closed:
                self.share_bytecode()
            if self._environment and not self._keep_in:
                self._environment.delete()
            self._environment, self._is_loaded = None, False

    def _load(self) -> Run | None:
        assert self._environment
        self._environment.borrow_bytecode()
        # A GPU can go away between runs (no login session, log), so prove it every time.
        settings, before = self.spec.settings, self.context.memory.recall(self._key())
        outcome = before[-1] if before and not settings.gpu else None
        if outcome is None or outcome.verdict != "pass":
            outcome = Run(verdict="pass", date=now())
            if self.spec.load_check:
                check = Case("load_check", self.spec.load_check)
                outcome = self.context.run(check, self._environment.python, settings)
            if outcome.verdict != "pass":
                why = f"the load check failed: {outcome.signature or outcome.reason}"
                may_pass_later = (
                    settings.gpu or outcome.verdict == "hang" or outcome.was_killed_from_outside
                )
                outcome = outcome.model_copy(update={"verdict": "no-load", "reason": why})
                return self._block(outcome, remember=not may_pass_later)
            self.context.memory.add(self._key(), outcome)
        self._is_loaded = True
        return None

    def _block(self, obstacle: Run, *, remember: bool = True) -> Run:
        if remember:
            self.context.memory.add(self._key(), obstacle)
        self._obstacle, self.did_fresh_work = obstacle, True
        return obstacle

    def _remembered_resolution(self) -> Resolution | None:
        if self.spec.obstacle:
            return Resolution()
        python = self.context.interpreter(self.spec.target.python)
        return self.context.resolver.remembered(self.spec.request, self.spec.target, python)

    def _known_obstacle(self, case: Case | None = None) -> Run | None:
        if self.spec.obstacle:
            verdict, reason = self.spec.obstacle
            return Run(verdict=verdict, reason=reason, date=now())
        resolution = self.resolution
        if resolution.failure:
            return self._no_install(resolution.failure, resolution.log, resolution.date)
        if case and not satisfies(self.python_version, case.requires_python):
            why = f"the case requires Python {case.requires_python}"
            return Run(verdict="not-run", reason=why, date=resolution.date)
        for last in self.context.memory.recall(self._key())[-1:]:
            if last.verdict == "no-load" or (
                last.verdict != "pass" and still_stands(last.reason, last.date)
            ):
                return last
        return self._obstacle

    def _no_install(self, reason: str, log: str, date: str) -> Run:
        scrub = self.context.scrub
        return Run(verdict="no-install", reason=scrub(reason), log=scrub(log), date=date)

    def _key(self, *case: object) -> str:
        """For a case's runs or, with no arguments, for whether the environment is usable."""
        environment = (self.resolution.pins, self.python_version, self.context.machine.id)
        return digest(
            environment,
            asdict(self.spec.settings),
            self.spec.load_check,
            case,
            shell.fingerprint(self.spec.settings.unset),
        )
