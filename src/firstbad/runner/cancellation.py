"""Stop the jobs of one thread, when the work that it is doing is no longer wanted."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(Exception):
    """Raised in the thread whose work was stopped. Nothing that it saw is a result."""


class Cancellation:
    def __init__(self) -> None:
        self.is_cancelled = False
        self._lock = threading.Lock()
        self._stop: Callable[[], object] | None = None

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            if self._stop:
                self._stop()

    @contextmanager
    def stopping_by(self, stop: Callable[[], object]) -> Iterator[None]:
        """Around a job. It raises Cancelled whenever `stop` has been called, however it ended."""
        with self._lock:
            self._stop = stop
        try:
            if self.is_cancelled:
                self.cancel()
            else:
                yield
        finally:
            with self._lock:
                self._stop = None
                if self.is_cancelled:
                    raise Cancelled from None


_current: ContextVar[Cancellation] = ContextVar("cancellation")


def current() -> Cancellation:
    return _current.get(None) or Cancellation()


@contextmanager
def under(cancellation: Cancellation) -> Iterator[None]:
    """With a new one that nobody holds, the work inside cannot be cancelled."""
    token = _current.set(cancellation)
    try:
        yield
    finally:
        _current.reset(token)
