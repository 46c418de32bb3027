"""One run of a case: what happened, with no opinion on whether it is the failure being sought."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

Verdict = Literal["pass", "wrong", "crash", "hang", "no-install", "no-load", "not-run"]

FAILURES = ("wrong", "crash", "hang")
JUDGED = ("pass", *FAILURES)
# What the kernel sends when memory runs out, and what people and shutdowns send.
_SIGNALS_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def verdict_word(verdict: str) -> str:
    return "wrong result" if verdict == "wrong" else verdict


class Run(BaseModel):
    """One run of a case, or the reason that there could be none."""

    verdict: Verdict
    date: str = Field(default_factory=now)
    signature: str = ""
    reason: str = ""
    hint: str = ""  # what the user could do about it
    may_recover: bool = False  # Another try could end differently, so it is not to be cached.
    ended_by: str | None = None
    exception: str = ""  # the name of its type
    message: str = ""  # all of the exception's message, where the signature has only the gist
    lines: list[int] = Field(default_factory=list)  # where the script stood, outermost call first
    in_import: bool = False  # The script was in an import statement.
    journal: dict[str, list[str]] = Field(default_factory=dict)  # what a simulator said, by kind
    failed_tests: dict[str, "Run"] = Field(default_factory=dict)  # under pytest, by their ids
    passed_tests: list[str] = Field(default_factory=list)  # and the files that could be collected
    used_files: dict[str, str] = Field(default_factory=dict)  # around the script, with their states
    log: str = ""
    output: str = ""
    stacks: str = ""
    native_stacks: str = ""
    duration: float = 0.0
    compiling: float = 0.0  # the part of its duration that went on bytecode
    peak_memory: int = 0
    overlapped: bool = False  # A search ran something else at the same time.

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def failed(self) -> bool:
        return self.verdict in FAILURES

    @property
    def is_judged(self) -> bool:
        return self.verdict in JUDGED

    @property
    def was_killed_from_outside(self) -> bool:
        return self.ended_by == "signal" and self.signature in _SIGNALS_FROM_OUTSIDE
