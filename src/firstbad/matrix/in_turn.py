"""Run two environments in turn, to learn whether one is really slower or larger."""

import uuid
from collections.abc import Sequence

from firstbad.config.case import Case
from firstbad.envs.spec import EnvSpec
from firstbad.model.metrics import LEAST_RATIO
from firstbad.model.runs import now
from firstbad.results.cells import Measurement
from firstbad.results.facts import Comparison
from firstbad.search.samples import Samples, compare, flipped
from firstbad.testing.results import Result, Tester

Side = tuple[EnvSpec, Case]


class _Round:
    """Fresh runs of both sides. None comes from the cache, or counts in another round."""

    def __init__(self, tester: Tester, sides: Sequence[Side]) -> None:
        self._tester, name = tester, uuid.uuid4().hex
        self._sides = [(spec, case.invoked(timed_in=name)) for spec, case in sides]
        self.results: dict[bool, Result] = {}

    def measure(self, is_after: bool, count: int) -> Samples | None:
        for runs in (count, count + 1):  # The first may have been spent on compiling.
            result = self.results[is_after] = self._tester.test(*self._sides[is_after], runs)
            if not result.always_passes:
                return None
            if (measured := result.measurement) and len(measured.samples) >= count:
                return measured.samples
        return None


def compare_in_turn(tester: Tester, before: Side, after: Side) -> Comparison | None:
    """None if a run did not pass.

    A table makes many comparisons, and one of them may come out by luck or by a burst of load.
    So a difference counts only if a second round, with runs of its own, shows it again.
    """
    first, second = (_Round(tester, [before, after]) for _ in range(2))
    is_worse = compare(first.measure, LEAST_RATIO)
    differs = is_worse or compare(flipped(first.measure), LEAST_RATIO)
    again = second.measure if is_worse else flipped(second.measure)
    is_repeated = differs and compare(again, LEAST_RATIO)

    rounds = [first, second] if differs else [first]
    old, new = (_pooled([each.results[side] for each in rounds]) for side in (False, True))
    if old is None or new is None:
        return None
    one, other = (first.results[side].record() for side in (False, True))
    return Comparison(
        case=other.case,
        machine=other.machine.id,
        python=other.python_series,
        short=other.short,
        pins=(one.factors, other.factors),
        before=old,
        after=new,
        # The medians are what is shown, so they must not tell another story.
        confirmed=is_repeated and is_worse == (new.figure > old.figure),
        date=now(),
    )


def _pooled(results: Sequence[Result]) -> Measurement | None:
    parts = [measured for result in results if (measured := result.measurement)]
    if len(parts) < len(results):
        return None
    return parts[0].model_copy(update={"samples": [n for part in parts for n in part.samples]})
