"""Timed work has the machine to itself, while other work shares it.

The locks are files, so they hold between threads and between processes that use one cache.
"""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

POLL_SECONDS = 0.02


class MachineLock:
    def __init__(self, folder: Path, is_stopped: Callable[[], bool]) -> None:
        self._folder, self._is_stopped = folder, is_stopped
        self._queue = threading.Lock()

    @contextmanager
    def held(self, *, alone: bool) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # One taker at a time, so that a stream of sharers cannot starve one that must be alone.
            with self._queue, self._locked("queue.lock", fcntl.LOCK_EX):
                mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
                stack.enter_context(self._locked("machine.lock", mode))
            yield

    @contextmanager
    def _locked(self, name: str, mode: int) -> Iterator[None]:
        with (self._folder / name).open("a+b") as file:
            while not self._is_stopped():  # It polls, so that Ctrl-C need not wait for the holder.
                try:
                    fcntl.flock(file, mode | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(POLL_SECONDS)
            yield
