"""Never run more cases at once than the machine can carry."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from firstbad.runner import machine

MEMORY_PER_CASE = 3_000_000_000


def most_jobs() -> int:
    return max(1, min(machine.cores(), machine.memory() // MEMORY_PER_CASE))


class Turn:
    is_shared = False  # whether another has been under way at any moment of it


class Capacity:
    def __init__(self, jobs: int, gpu_lock: Path, is_stopped: Callable[[], bool]) -> None:
        self.jobs = jobs
        self._slots = threading.Semaphore(jobs)
        self._queue = threading.Lock()  # One taker at a time, so that a wide one is not starved.
        self._turns: list[Turn] = []
        self._turns_lock = threading.Lock()
        self._gpu_lock, self._is_stopped = gpu_lock, is_stopped

    def width(self, memory: int | None) -> int:
        """A case that declares its memory takes as many slots as that is a share of the machine."""
        return min(self.jobs, math.ceil((memory or 1) * self.jobs / machine.memory()))

    @contextmanager
    def reserve(self, width: int, *, gpu: bool) -> Iterator[Turn]:
        with ExitStack() as held:
            if gpu:  # A file, since the GPU is shared with other firstbad processes too.
                lock = FileLock(self._gpu_lock)
                while not (lock.is_locked or self._is_stopped()):
                    try:
                        held.enter_context(lock.acquire(timeout=0.5))
                    except TimeoutError:
                        continue
            with self._queue:
                for _ in range(width):
                    held.enter_context(self._slots)
            turn = Turn()
            with self._turns_lock:
                self._turns.append(turn)
                for each in self._turns:
                    each.is_shared |= len(self._turns) > 1
            held.callback(self._end, turn)
            yield turn

    def _end(self, turn: Turn) -> None:
        with self._turns_lock:
            self._turns.remove(turn)
