"""Everything that decides what an environment is, before anything is resolved."""

from dataclasses import dataclass, field

from firstbad.build.request import Request
from firstbad.index.releases import Target
from firstbad.record.cells import Verdict
from firstbad.versions import Pins
from firstbad.watch.outcome import Surroundings


@dataclass(frozen=True)
class Recipe:
    pins: Pins  # what the environment is known by, under the axes' names
    target: Target
    request: Request
    surroundings: Surroundings = field(default_factory=Surroundings)
    load_check: str = ""
    installed_as: dict[str, str] = field(default_factory=dict)
    stand_in: bool = False
    obstacle: tuple[Verdict, str] | None = None  # known without trying
