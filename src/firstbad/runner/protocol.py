"""What firstbad asks of a supervisor, and what it hears back, as lines of JSON.

The answer is an Observation or {"error": text}. Before it, {"started": [[pid, time], ...]} tells of
each process that the job has started.
"""

import os
from dataclasses import dataclass, field
from typing import Literal

Ending = Literal["exit", "signal", "stall", "timeout", "memory"]


@dataclass(frozen=True)
class Job:
    command: list[str]
    cwd: str
    variables: dict[str, str]
    timeout: float
    stall: float | None = None
    memory: int | None = None
    gpu: bool = False
    log_size: tuple[int, int] = (4_000, 12_000)  # the bytes to keep of its head and its tail
    notes: str | None = None  # the folder that the launcher writes to
    token: str = field(default_factory=lambda: os.urandom(12).hex())  # marks the job's processes


@dataclass(frozen=True)
class Observation:
    ended_by: Ending
    status: int  # negative for a signal
    log: str
    output: str
    stacks: str
    native_stacks: str
    duration: float
    peak_memory: int
