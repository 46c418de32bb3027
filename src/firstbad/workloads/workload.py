"""What each kind of thing that is run must be able to do."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from firstbad.model.runs import Run
from firstbad.runner.protocol import Observation
from firstbad.runner.sandbox import Sandbox


@dataclass(frozen=True)
class Launch:
    command: list[str]
    cwd: Path
    variables: dict[str, str] = field(default_factory=dict)
    additions: dict[str, bytes] = field(default_factory=dict)  # to the environment, for this run


@dataclass(frozen=True)
class Ending:
    """How a run ended, and what it takes to read that."""

    seen: Observation
    sandbox: Sandbox
    scrub: Callable[[str], str]
    noise: Sequence[str]


class Workload(Protocol):
    def prepare(self, python: Path, sandbox: Sandbox) -> Launch:
        """Write what it needs into the sandbox, and say how to start it."""

    def explain(self, run: Run, ending: Ending) -> Run:
        """Given the verdict that the exit status implies, say what failed, and where."""

    def reproduce(self, environment: str, variables: Collection[str]) -> list[str]:
        """The command that runs the user's own copy, in a shell that has set these variables."""
