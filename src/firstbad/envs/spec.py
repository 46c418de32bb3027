"""Everything that decides what an environment is, before anything is resolved."""

from dataclasses import dataclass, field

from firstbad.envs.request import Request
from firstbad.model.conditions import RunSettings
from firstbad.model.revisions import Pins
from firstbad.model.runs import Verdict
from firstbad.sources.releases import Target


@dataclass(frozen=True)
class EnvSpec:
    pins: Pins  # what the environment is known by, under the axes' names
    target: Target
    request: Request
    settings: RunSettings = field(default_factory=RunSettings)
    load_check: str = ""
    installed_as: dict[str, str] = field(default_factory=dict)
    stand_in: bool = False
    obstacle: tuple[Verdict, str] | None = None  # known without trying
