"""Everything that decides what an environment is, before anything is resolved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from firstbad.config.rules import Setup
from firstbad.envs.request import Request
from firstbad.model.revisions import Pins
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

    @cached_property
    def key(self) -> str:
        return repr(self)

    def requesting(self, **changes: Any) -> Self:
        return replace(self, request=replace(self.request, **changes))
