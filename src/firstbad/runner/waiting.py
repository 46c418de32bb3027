"""How long a case has been ready to run while other programs held the cores."""

import contextlib
import os
from pathlib import Path

import psutil

BUSY_PERCENT = 95
MOST_WAIT_PER_WORK = 4


class WaitMeter:
    def __init__(self) -> None:
        self._totals: dict[object, float] = {}
        self._kernel_counts = os.path.exists("/proc/self/schedstat")

    def measure(self, members: list[psutil.Process]) -> float:
        """Seconds since the last call, summed over all threads."""
        if self._kernel_counts:
            return self._growth(_time_in_run_queue(members))
        # Elsewhere it is an estimate: on a machine with no idle core, work implies waiting.
        worked = self._growth(_cpu_time(members))
        return worked * MOST_WAIT_PER_WORK if psutil.cpu_percent() >= BUSY_PERCENT else 0.0

    def _growth(self, totals: dict[object, float]) -> float:
        before, self._totals = self._totals, totals
        return sum(max(0.0, total - before.get(key, 0.0)) for key, total in totals.items())


def _time_in_run_queue(members: list[psutil.Process]) -> dict[object, float]:
    totals: dict[object, float] = {}
    for process in members:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                totals[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return totals


def _cpu_time(members: list[psutil.Process]) -> dict[object, float]:
    totals: dict[object, float] = {}
    for process in members:
        with contextlib.suppress(psutil.Error):
            totals[process] = sum(process.cpu_times()[:2])
    return totals
