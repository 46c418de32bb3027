"""Make one run: borrow an environment, wait for a core, and start the case there."""

from functools import partial

from firstbad.config.case import Case
from firstbad.envs.messages import Refusal
from firstbad.envs.request import Resolution
from firstbad.envs.resolve import no_install
from firstbad.envs.spec import EnvSpec
from firstbad.model.runs import Run
from firstbad.testing.context import Context
from firstbad.testing.environments import EnvironmentPool
from firstbad.testing.simulators import CannotSimulate, Simulators
from firstbad.workloads.execute import execute
from firstbad.workloads.overlay import Overlay


class Executor:
    def __init__(
        self, context: Context, environments: EnvironmentPool, simulators: Simulators
    ) -> None:
        self._context, self._environments, self._simulators = context, environments, simulators

    def run(self, spec: EnvSpec, resolution: Resolution, case: Case) -> Run:
        """If the case was killed from outside, it is run again with the machine to itself."""
        capacity, start = self._context.capacity, partial(self._execute, spec, resolution)
        try:
            overlay = self._simulators.overlay(spec, resolution, start)
            width = capacity.jobs if case.is_timed else capacity.width(case.memory)
            run = start(case, width, overlay)
            return start(case, capacity.jobs, overlay) if run.was_killed_from_outside else run
        except Refusal as refusal:
            return no_install(refusal, self._context.scrubber)
        except CannotSimulate as problem:
            return problem.run

    def _execute(
        self,
        spec: EnvSpec,
        resolution: Resolution,
        case: Case,
        width: int = 1,
        overlay: Overlay | None = None,
    ) -> Run:
        context, settings = self._context, spec.setup.settings
        public = [*resolution.pins, *resolution.pins.values(), *settings.variables.values()]
        project = None
        if case.checkouts:
            python = context.pythons.require(spec.target.python)
            projects = [local.project for local in case.local]
            try:
                project = context.builds.copy(case.checkout, projects, python)
            except Refusal as refusal:
                run = no_install(refusal, context.scrubber)
                run.reason, run.may_recover = f"the project does not build: {run.reason}", True
                return run
        with (
            self._environments.lend(spec, resolution) as environment,
            context.capacity.reserve(width, gpu=settings.gpu) as turn,
            environment.watched(),
        ):
            if case.is_timed:
                context.cache.finish_removals()
            scrub = context.scrubber.sparing(" ".join(public))
            run = execute(
                case, environment.python, settings, context.supervisors, scrub, overlay, project
            )
            run.overlapped = turn.is_shared
            return run
