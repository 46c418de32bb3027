"""What is asked of the resolver, and what it answers."""

from dataclasses import dataclass
from datetime import datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field

from firstbad.model.revisions import Pins

LARGE = 5_000_000  # bytes of wheels


@dataclass(frozen=True)
class Request:
    requirements: tuple[str, ...]
    as_of: datetime | None = None  # None for today
    without: tuple[str, ...] = ()
    undated: tuple[str, ...] = ()  # exempt from the date, as exact pins always are
    prefer: tuple[str, ...] = ()  # pins for dependencies that nothing else pins, if they fit
    force: bool = False  # exact pins win over what the packages declare
    override_blockers: bool = False

    @property
    def exact(self) -> Pins:
        return exact_pins(self.requirements)


class Resolution(BaseModel):
    pins: Pins = Field(default_factory=dict)
    from_source: list[str] = Field(default_factory=list)
    sizes: dict[str, int] = Field(default_factory=dict)  # of the downloads
    notes: list[str] = Field(default_factory=list)
    forced: bool = False
    failure: str = ""
    log: str = ""
    date: str = ""

    @property
    def is_large(self) -> bool:
        return sum(self.sizes.values()) > LARGE


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def exact_pins(requirements: tuple[str, ...] | list[str]) -> Pins:
    return {
        canonicalize_name(requirement.name): clause.version
        for requirement in map(Requirement, requirements)
        for clause in requirement.specifier
        if clause.operator in ("==", "===") and "*" not in clause.version and not requirement.marker
    }
