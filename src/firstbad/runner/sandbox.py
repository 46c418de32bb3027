"""The folders that belong to one run alone: its working folder, its home and its temporary folder.

The home shows the user's own files through links, so that a case can read ~/data.csv. It leaves
out the hidden ones, where programs keep their caches and settings.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sandbox:
    root: Path  # It also holds the notes that the launcher leaves.

    @property
    def scratch(self) -> Path:
        return self.root.resolve() / "scratch"

    @property
    def home(self) -> Path:
        return self.root.resolve() / "home"

    @property
    def temporary(self) -> Path:
        return self.root / "tmp"  # Kept short: macOS allows 104 bytes for the path of a socket.


@contextlib.contextmanager
def new_sandbox(shared: Sequence[str]) -> Iterator[Sandbox]:
    """`shared` are paths within the user's home that all runs read and write on purpose."""
    with tempfile.TemporaryDirectory(prefix="fb-", ignore_cleanup_errors=True) as root:
        sandbox = Sandbox(Path(root))
        for folder in (sandbox.scratch, sandbox.home, sandbox.temporary):
            folder.mkdir()
        _link_home(sandbox.home, shared)
        yield sandbox


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "Library"  # macOS keeps caches and settings there.


def _link_home(private: Path, shared: Sequence[str]) -> None:
    real = Path.home()
    with contextlib.suppress(OSError):  # A service may have no home.
        for name in os.listdir(real):
            if not is_hidden(name):
                (private / name).symlink_to(real / name)
    for path in sorted(shared):
        if not (real / path).exists():
            (real / path).mkdir(parents=True, exist_ok=True)
        if not (private / path).exists():
            (private / path).parent.mkdir(parents=True, exist_ok=True)
            (private / path).symlink_to(real / path)
