"""A cell of the table, and the record that holds its evidence. docs/results.md has the format."""

import re
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from firstbad.model.machine import Machine
from firstbad.model.revisions import LATEST, PAIRED, order
from firstbad.model.runs import JUDGED, Verdict, verdict_word

Evidence = Literal["measured", "static", "inferred", "reported"]


def _check_version(text: str) -> str:
    if text in (LATEST, PAIRED) or text != text.strip():
        raise ValueError(f"{text!r} is not a version")
    order(text)
    return text


# Names and versions end up in commands that people paste, so nothing else may pass for one.
PackageName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
PinnedVersion = Annotated[str, AfterValidator(_check_version)]
CheckedPins = dict[PackageName, PinnedVersion]
PythonVersion = Annotated[str, Field(pattern=r"^[0-9]+\.[0-9]+[0-9a-z.+]*$")]


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Cell(Stored):
    """One case in one environment on one kind of machine."""

    case: str
    pins: CheckedPins
    platform: str
    verdict: Verdict
    signature: str = ""
    evidence: Evidence = "measured"
    cached: bool = False
    reason: str = ""
    runs: int = Field(default=0, ge=0)
    failures: int = Field(default=0, ge=0)
    installed_as: dict[PackageName, PackageName] = Field(default_factory=dict)
    stand_in: bool = False
    short: bool = False
    outdated: bool = False
    revision: str
    conditions: str = ""
    python: PythonVersion
    machine: Machine
    date: str
    duration: float = 0.0

    @property
    def is_judged(self) -> bool:
        """Whether the case really ran here."""
        return self.verdict in JUDGED and self.evidence == "measured"

    @property
    def is_intermittent(self) -> bool:
        return 0 < self.failures < self.runs

    @property
    def setting(self) -> tuple[str, str]:
        """Cells can be compared only within one kind of machine and one Python series."""
        return self.machine.id, python_series(self.python)

    @property
    def word(self) -> str:
        word = verdict_word(self.verdict)
        return f"{word} {self.failures}/{self.runs}" if self.is_intermittent else word


class Record(Cell):
    """A cell with its evidence."""

    ended_by: str | None = None
    peak_memory: int = 0
    installed: CheckedPins = Field(default_factory=dict)
    as_of: str | None = None
    notes: list[str] = Field(default_factory=list)
    worker: str | None = None
    log: str = ""
    stacks: str = ""
    native_stacks: str = ""


@cache
def python_series(version: str) -> str:
    return ".".join(re.findall(r"\d+", version)[:2])
