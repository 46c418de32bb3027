"""Runs that overlap can disturb each other, as when the case listens on a fixed port.

So a failure counts only once it is seen in a run that had the machine to itself. A provisional one
just steers the search, so it is enough that its kind has been seen that way. If runs in one
environment ever disagree, all that overlapped are set aside.
"""

from firstbad.model.runs import Run
from firstbad.model.signatures import without_numbers
from firstbad.testing.prefetch import Prefetcher, Wish
from firstbad.testing.results import Result


class Disturbed(Exception):
    """The runs that overlapped cannot be trusted. The search begins again, with none."""


class OverlapGuard:
    def __init__(self, prefetcher: Prefetcher) -> None:
        self._prefetcher = prefetcher
        self._seen_alone: set[object] = set()

    def test(self, wish: Wish, *, alone: bool = False) -> Result:
        """With `alone`, one of the runs overlapped no other. It may take one more."""

        def test(runs: int) -> Result:
            return self._prefetcher.test(wish._replace(runs=runs))

        if not self._prefetcher.is_open:
            return test(wish.runs)
        result = test(max(1, wish.runs - 1) if alone else wish.runs)
        credible = self._seen_alone if wish.provisional else set()
        is_in_doubt = any(run.failed and _outcome(run) not in credible for run in result.runs)
        if (alone or is_in_doubt) and all(run.overlapped for run in result.runs):
            with self._prefetcher.paused():
                result = test(max(wish.runs, len(result.runs) + 1))
        elif len(result.runs) < wish.runs:
            result = test(wish.runs)
        judged = [run for run in result.runs if run.is_judged]
        if len(set(map(_outcome, judged))) > 1 and any(run.overlapped for run in judged):
            raise Disturbed
        self._seen_alone.update(_outcome(run) for run in judged if not run.overlapped)
        return result


def _outcome(run: Run) -> object:
    return run.verdict, without_numbers(run.signature), frozenset(run.failed_tests)
