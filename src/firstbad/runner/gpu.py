"""Whether a case that uses no CPU is waiting on a GPU that works for it."""

import re
import sys

from firstbad.runner.system import tool_output

BUSY_PERCENT = 10  # Drawing the screen keeps an idle GPU below this.


class GpuMeter:
    def __init__(self, *, expected: bool, system: str = sys.platform) -> None:
        self._expected, self._system = expected, system
        self._nanoseconds = 0

    def is_working(self, pids: set[int]) -> bool:
        return self._apple(pids) if self._system == "darwin" else self._nvidia(pids)

    def _apple(self, pids: set[int]) -> bool:
        registry = tool_output("ioreg", "-r", "-l", "-w", "0", "-c", "IOAccelerator")
        times = gpu_time_by_pid(registry)
        before, self._nanoseconds = self._nanoseconds, sum(times.get(pid, 0) for pid in pids)
        if self._nanoseconds > before:
            return True
        # Time is booked to a process only as its work ends, and not at all on older systems. So a
        # busy device counts too: at worst, a hang is then caught at the timeout.
        uses_gpu = self._expected or not pids.isdisjoint(times)
        percents = re.findall(r'"Device Utilization %"\s*=\s*(\d+)', registry)
        return uses_gpu and any(int(percent) >= BUSY_PERCENT for percent in percents)

    def _nvidia(self, pids: set[int]) -> bool:
        def query(what: str) -> list[int]:
            answer = tool_output("nvidia-smi", f"--query-{what}", "--format=csv,noheader,nounits")
            return [int(word) for word in answer.split() if word.isdigit()]

        uses_gpu = self._expected or not pids.isdisjoint(query("compute-apps=pid"))
        return uses_gpu and any(used >= BUSY_PERCENT for used in query("gpu=utilization.gpu"))


def gpu_time_by_pid(registry: str) -> dict[int, int]:
    times: dict[int, int] = {}
    for node in registry.split("+-o "):
        if creator := re.search(r'"IOUserClientCreator"\s*=\s*"pid (\d+)', node):
            spent = sum(map(int, re.findall(r'"accumulatedGPUTime"\s*=\s*(\d+)', node)))
            times[int(creator[1])] = times.get(int(creator[1]), 0) + spent
    return times
