"""Notice whether a run has written to its environment."""

import contextlib
import os
import re

Snapshot = dict[str, tuple[int, ...]]

_BYTECODE = re.compile(r".*/__pycache__(/[^/]+\.pyc)?")


def take_snapshot(folder: str) -> Snapshot:
    snapshot: Snapshot = {}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            stat = entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                snapshot[entry.path] = (stat.st_mode,)
                snapshot |= take_snapshot(entry.path)
            else:  # A program can set a file's mtime back, but not its ctime.
                snapshot[entry.path] = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return snapshot


def new_bytecode(before: Snapshot, after: Snapshot) -> list[str] | None:
    """The files that Python has compiled, or None if anything else has changed."""
    added = after.keys() - before.keys()
    if before.items() <= after.items() and all(map(_BYTECODE.fullmatch, added)):
        return [path for path in added if path.endswith(".pyc")]
    return None
