"""Apply the passes until none helps or the time is up, and keep each improvement."""

import contextlib
from collections.abc import Callable

from firstbad.shrinking import syntax
from firstbad.shrinking.expressions import shrink_expressions
from firstbad.shrinking.inlining import inline_functions
from firstbad.shrinking.statements import Offer, delete_statements

PASSES = (delete_statements, inline_functions, shrink_expressions)


class OutOfTime(Exception):
    pass


class Shrinker:
    def __init__(
        self,
        program: str,
        shows_bug: Offer,
        confirm: Offer,
        is_out_of_time: Callable[[], bool],
        on_best: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`shows_bug` is the quick test of a candidate, and `confirm` the thorough one."""
        self._shows_bug, self._confirm = shows_bug, confirm
        self._is_out_of_time, self._on_best = is_out_of_time, on_best
        self._kept = [program]
        self._rejected: set[str] = set()
        self._may_be_unbound = syntax.names_unbound(syntax.parse(program))
        self._is_careful = False
        self.is_finished = False  # No pass can make it smaller.

    @property
    def best(self) -> str:
        return self._kept[-1]

    def shrink(self) -> str | None:
        """None if not even the program that it began with can be confirmed."""
        self._apply_passes()
        if self._confirm(self.best):
            return self.best
        # Some candidate got through by luck, as when a seed is deleted. Go back to before it.
        step = 1
        while True:
            self._rejected.add(self.best)
            if len(self._kept) == 1:
                return None
            del self._kept[max(1, len(self._kept) - step) :]
            step *= 2
            if self._confirm(self.best):
                break
        self._on_best(self.best)
        self._is_careful = True
        self._apply_passes()
        return self.best

    def _apply_passes(self) -> None:
        self.is_finished = False
        with contextlib.suppress(OutOfTime):
            # A slower pass has its turn only when the quicker ones can do no more.
            while any(map(self._helps, PASSES)):
                pass
            self.is_finished = True

    def _helps(self, shrink: Callable[[str, Offer], None]) -> bool:
        before = self.best
        shrink(before, self._offer)
        return self.best != before

    def _offer(self, candidate: str) -> bool:
        if self._is_out_of_time():
            raise OutOfTime
        if candidate == self.best:
            return True
        if candidate in self._rejected or candidate in self._kept:
            return False
        is_kept = self._is_sound(candidate) and self._shows_bug(candidate)
        if not is_kept or (self._is_careful and not self._confirm(candidate)):
            self._rejected.add(candidate)
            return False
        self._kept.append(candidate)
        self._on_best(candidate)
        return True

    def _is_sound(self, candidate: str) -> bool:
        """Most deletions leave a name undefined, and that takes no run to see."""
        if not syntax.compiles(candidate):
            return False
        return syntax.names_unbound(syntax.parse(candidate)) <= self._may_be_unbound
