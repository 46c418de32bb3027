"""Stop the jobs of one thread, when the work that it is doing is no longer wanted."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(Exception):
    """Raised in the thread whose work was stopped. Nothing that it saw is a result."""


class Cancellation:
    def __init__(self) -> None:
        self._is_cancelled = self._was_stopped = self._may_finish = False
        self._lock = threading.RLock()
        self._stop: Callable[[], object] | None = None

    def cancel(self, grace: float = 0) -> None:
        """No more jobs start. One that may finish is given `grace` seconds to do so."""
        with self._lock:
            if self._stop and not (grace and self._may_finish):
                self._was_stopped = True
                self._stop()
            elif self._stop and not self._is_cancelled:
                timer = threading.Timer(grace, self.cancel)
                timer.daemon = True
                timer.start()
            self._is_cancelled = True

    @contextmanager
    def stopping_by(self, stop: Callable[[], object], *, may_finish: bool) -> Iterator[None]:
        """Around a job. It raises Cancelled whenever `stop` has been called, however it ended."""
        with self._lock:
            self._stop, self._may_finish = stop, may_finish
            if self._is_cancelled:
                self.cancel()
        try:
            if not self._was_stopped:
                yield
        finally:
            with self._lock:
                self._stop = None
                if self._was_stopped:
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
