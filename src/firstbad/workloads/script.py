"""A single Python script: how to start it, and how to read where it stopped."""

import io
import re
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from firstbad.config.case import Case
from firstbad.runner.sandbox import Sandbox

LAUNCHER = Path(__file__).parent / "inside" / "launcher.py"
# A frame of the script as faulthandler prints it, after the frame that it called, if any.
_SCRIPT_FRAME = re.compile(r'(_find_and_load\n)?.*\.case\.py", line (\d+) in ')


@dataclass(frozen=True)
class Position:
    lines: list[int]  # outermost call first
    in_import: bool


@dataclass(frozen=True)
class Raised:
    """An exception that the script did not catch."""

    kind: str
    message: str
    is_assertion: bool
    position: Position


@dataclass(frozen=True)
class Script:
    case: Case

    def prepare(self, python: Path, sandbox: Sandbox) -> list[str]:
        """Put the script in the sandbox, and return the command that runs it."""
        # The extra dot makes it impossible to import, so that a random.py shadows nothing.
        path = sandbox.scratch / f"{self.case.name}.case.py"
        path.write_bytes(_encoded(self.case.source))
        command = [python, LAUNCHER, path, sandbox.root, Path.home(), *self.case.share]
        return [str(word) for word in command]

    def raised(self, sandbox: Sandbox) -> Raised | None:
        note = sandbox.root / "exception"
        facts = note.read_text("utf-8", "replace").split("\n", 4) if note.exists() else []
        if len(facts) < 5:
            return None
        is_assertion, in_import, lines, kind, message = facts
        position = Position([int(line) for line in lines.split()], in_import == "1")
        return Raised(kind, message, is_assertion == "1", position)

    def has_finished(self, sandbox: Sandbox) -> bool:
        """Whether its last line has run, though the interpreter may still be shutting down."""
        return (sandbox.root / "finished").exists()

    def position(self, stacks: str) -> Position:
        frames = list(_SCRIPT_FRAME.finditer(stacks))  # innermost first
        lines = [int(frame[2]) for frame in reversed(frames)]
        return Position(lines, in_import=bool(frames and frames[0][1]))

    def reproduce(self, python: str, variables: Iterable[str]) -> list[str]:
        """The command that runs the user's own copy, in a shell that has set these variables."""
        # -I keeps the script's folder off the path, but it would also ignore PYTHON* variables.
        isolate = [] if any(name.startswith("PYTHON") for name in variables) else ["-I"]
        return [python, *isolate, f"./{self.case.name}.py"]


def _encoded(source: str) -> bytes:
    """As its coding line says, since a child process that it spawns reads the file again."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    except SyntaxError:
        encoding = "utf-8"
    return source.encode(encoding, "backslashreplace")
