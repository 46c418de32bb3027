"""Where a hung case stands, saved before it is killed."""

import contextlib
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from firstbad.runner.clipped import clip

TIME_LIMIT = 2.0
MOST_PROCESSES = 4


def capture(
    members: list[psutil.Process], notes: Path, system: str = sys.platform
) -> tuple[str, str]:
    """Python stacks, and on macOS native ones, of the first few processes."""
    deadline = time.monotonic() + TIME_LIMIT - 0.1
    members = members[:MOST_PROCESSES]
    samplers = _start_samplers(members, notes) if system == "darwin" else []
    for process in members:
        _dump_python_stacks(process, notes / "stacks")
    for sampler in samplers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            sampler.wait(max(0.0, deadline - time.monotonic()))
        sampler.kill()
        sampler.wait()
    native = b"\n".join(call_graph(path.read_bytes()) for path in sorted(notes.glob("sample-*")))
    python = (notes / "stacks").read_bytes() if (notes / "stacks").exists() else b""
    return clip(python, 6000, 6000), clip(native, 16000, 8000)


def call_graph(report: bytes) -> bytes:
    """The stacks in a report of `sample`, less its header and its list of libraries."""
    return report.split(b"Call graph:", 1)[-1].split(b"Total number in stack", 1)[0].strip(b"\n")


def _start_samplers(members: list[psutil.Process], notes: Path) -> list[subprocess.Popen[bytes]]:
    samplers = []
    for n, process in enumerate(members):
        with contextlib.suppress(OSError):
            command = ["sample", str(process.pid), "1", "-file", str(notes / f"sample-{n}")]
            quiet = subprocess.DEVNULL
            samplers.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))
    return samplers


def _dump_python_stacks(process: psutil.Process, file: Path) -> None:
    """One process at a time, since they all write to the same file."""
    with contextlib.suppress(psutil.Error, OSError):
        start = size = file.stat().st_size
        process.send_signal(signal.SIGURG)
        for _ in range(15):
            time.sleep(0.02)
            before, size = size, file.stat().st_size
            if size == before > start:
                return
