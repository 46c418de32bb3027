"""What `shrink` made, in the form of its JSON and of the Python API."""

from pydantic import BaseModel, Field

from firstbad.model.revisions import Pins
from firstbad.model.runs import Verdict


class Shrunk(BaseModel):
    case: str
    output: str | None = None  # None if nothing was written; the remarks then say why
    code: str = ""  # without the header
    command: str = ""  # reproduces the failure, from the folder of the output
    lines_before: int
    lines_after: int | None = None
    finished: bool = False  # False: the time ran out first.
    verdict: Verdict | None = None
    signature: str = ""
    passing: Pins = Field(default_factory=dict)  # with Python among them
    failing: Pins = Field(default_factory=dict)
    needs: list[str] = Field(default_factory=list)  # files that must lie beside the output
    candidates: int = 0  # smaller programs that were run
    seconds: float = 0.0
    remarks: list[str] = Field(default_factory=list)
    passes_when: str = Field(default="", exclude=True)
