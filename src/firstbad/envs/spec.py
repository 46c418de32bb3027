"""Everything that decides what an environment is, before anything is resolved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from firstbad.config.case import Case
from firstbad.config.rules import Setup
from firstbad.envs.request import Request, Wheel
from firstbad.model.revisions import ABSENT, Pins
from firstbad.model.runs import Verdict
from firstbad.sources.releases import Target


@dataclass(frozen=True)
class EnvSpec:
    pins: Pins  # what the environment is known by, under the axes' names
    target: Target
    setup: Setup
    request: Request
    python_is_axis: bool = False
    skip: tuple[Verdict, str] | None = None  # why it is not worth trying
    wheel: Wheel | None = None  # installed beside what the request comes to

    @cached_property
    def key(self) -> str:
        return repr(self)

    def why_skip(self, case: Case) -> tuple[Verdict, str] | None:
        if self.setup.simulation and not (case.settings.simulate or self.skip):
            return "not-run", f"{self.setup.simulator} cannot show this case's fault"
        return self.skip

    def controls(self) -> tuple[Self, Self]:
        """For a simulated one: with no simulator, and with the simulator's device switched off."""
        simulation = self.setup.simulation
        assert simulation
        setup, pins = simulation.control, self.pins | {simulation.axis: ABSENT}
        plain = replace(self, pins=pins, setup=setup).requesting(requirements=setup.requirements)
        device_off = replace(setup, simulation=replace(simulation, version=None), load_check="")
        return plain, replace(plain, setup=device_off)

    def requesting(self, **changes: Any) -> Self:
        return replace(self, request=replace(self.request, **changes))
