"""Giving one run its own copy of the user's built projects."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from firstbad.runner.sandbox import Sandbox


@dataclass(frozen=True)
class ProjectCopy:
    main: Path | None  # It becomes the working folder.
    others: Sequence[Path]
    installed: Mapping[str, Path]  # what installing them adds, by its place in an environment

    def lay_out(self, sandbox: Sandbox) -> dict[str, bytes]:
        """Copy the sources, and return the installed files, changed to point at the copies."""
        moves = {tree: sandbox.root.resolve() / f"local-{n}" for n, tree in enumerate(self.others)}
        moves |= {self.main: sandbox.scratch} if self.main else {}
        for tree, copy in moves.items():
            shutil.copytree(tree, copy, symlinks=True, dirs_exist_ok=True)
        return {place: _moved(file.read_bytes(), moves) for place, file in self.installed.items()}


def _moved(content: bytes, moves: Mapping[Path, Path]) -> bytes:
    """An editable install names its sources in a .pth file, a finder module and direct_url.json."""
    if b"\0" in content:
        return content
    for old, new in moves.items():
        content = content.replace(old.as_uri().encode(), new.as_uri().encode())
        content = content.replace(bytes(old), bytes(new))
    return content
