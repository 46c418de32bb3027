"""What is asked of the resolver, and what it answers."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from firstbad.model.requirements import exact_pins
from firstbad.model.revisions import Pins
from firstbad.model.runs import Run

LARGE = 5_000_000  # bytes of wheels


@dataclass(frozen=True)
class Request:
    requirements: tuple[str, ...]
    as_of: datetime | None = None  # None for today
    date_is_required: bool = False  # The user gave it, so an index with no dates is an error.
    without: tuple[str, ...] = ()  # left out, whatever requires them
    undated: tuple[str, ...] = ()  # exempt from the date, as exact pins always are
    prefer: Pins = field(default_factory=dict)  # used where they fit, whatever their date
    force: bool = False  # If they must, exact pins win over what the packages declare.
    may_compile: bool = True  # whether native code with no wheel is built
    override_blockers: bool = False
    tools: tuple[str, ...] = ()  # needed to run the case, and added at today's versions that fit

    @property
    def exact(self) -> Pins:
        return exact_pins(self.requirements)


@dataclass(frozen=True)
class Wheel:
    """One that was built here, from a commit."""

    name: str
    version: str
    path: Path
    contents: str  # a hash of its files
    requires: tuple[str, ...]


class Resolution(BaseModel):
    pins: Pins = Field(default_factory=dict)
    contents: dict[str, str] = Field(default_factory=dict)  # a hash of each package's files
    sizes: dict[str, int] = Field(default_factory=dict)  # of the downloads
    from_source: list[str] = Field(default_factory=list)
    shadowed: list[str] = Field(default_factory=list)  # `==1.2` would take a build like 1.2+cu1
    notes: list[str] = Field(default_factory=list)
    forced: bool = False  # It breaks requirements that its packages declare.
    moved: list[str] = Field(default_factory=list)  # blockers, at releases later than the date
    overridden: list[str] = Field(default_factory=list)  # blockers, at releases not asked for
    tools: list[str] = Field(default_factory=list)  # among the pins, but there only for a tool
    wheels: dict[str, Path] = Field(default_factory=dict)  # installed from a file, not the index
    failure: Run | None = None

    def with_wheel(self, wheel: Wheel) -> Self:
        added = {
            "pins": self.pins | {wheel.name: wheel.version},
            "contents": self.contents | {wheel.name: wheel.contents},
            "wheels": self.wheels | {wheel.name: wheel.path},
        }
        return self.model_copy(update=added)

    @property
    def is_large(self) -> bool:
        return sum(self.sizes.values()) > LARGE

    def requirement(self, name: str) -> str:
        return f"{name}{'===' if name in self.shadowed else '=='}{self.pins[name]}"
