"""Tell a failure that the machine caused from one that the versions did."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from firstbad.errors import HarnessError
from firstbad.model.runs import Run
from firstbad.runner.shell import tight_limits

FULL_DISK = 4_000_000  # bytes free, below which any failure may be the disk's
NO_SPACE = re.compile(r"No space left|[Dd]isk quota exceeded|database or disk is full")

_NO_MEMORY = (
    r"MemoryError|bad_alloc|[Oo]ut of memory|allocat\w+ .*(?:memory|fail)|Unable to allocate"
    r"|failed to map segment|can't start new thread|pthread_create"
)
# How a process fails when it meets each limit of `ulimit`.
_SYMPTOMS = {
    "-v": _NO_MEMORY,
    "-d": _NO_MEMORY,
    "-f": r"File too large|SIGXFSZ",
    "-t": r"SIGXCPU|SIGKILL",
    "-n": r"Too many open files",
    "-u": r"Resource temporarily unavailable|can't start new thread|pthread_create",
}


def blame_machine(run: Run, folders: Iterable[Path]) -> None:
    """Raise HarnessError if a full disk or a resource limit can explain how this run ended."""
    if run.passed:
        return
    text = f"{run.signature}\n{run.log}"
    full = [f for f in folders if f.exists() and shutil.disk_usage(f).free < FULL_DISK]
    if full or NO_SPACE.search(text):
        disk = f"the disk that holds {full[0]}" if full else "a disk"
        raise HarnessError(
            f"{disk} was full during a run, which was therefore not judged; free some space, or "
            f"move TMPDIR and FIRSTBAD_CACHE_DIR. The run gave: {run.signature or run.reason}"
        )
    for option in tight_limits():
        if re.search(_SYMPTOMS[option], text):
            raise HarnessError(
                f"a run met the limit set by `ulimit {option}`, so it was not judged; raise "
                f"that limit and run it again. The run gave: {run.signature or run.reason}"
            )
