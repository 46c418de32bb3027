"""Whether one combination is better than another."""

from collections.abc import Sequence
from dataclasses import dataclass

from firstbad.advice.assessment import Assessment
from firstbad.advice.severity import weight


@dataclass(frozen=True)
class Trade:
    """What a move does to the faults.

    People report on the releases that they use, so a lack of reports is nothing in a release's
    favour. Only a fault that the destination is known to be free of counts as left behind.
    """

    left: list[str]
    brought: list[str]
    gain: int
    loss: int

    @classmethod
    def of(cls, start: Assessment, end: Assessment) -> "Trade":
        left = [case for case in start.failing if case in end.cleared]
        brought = [case for case in end.failing if case not in start.failing]
        untested = start.cleared & (start.measured | start.controlled) & end.unknown
        gain = sum(weight(start.failing[case]) for case in left)
        loss = sum(weight(end.failing[case]) for case in brought) + len(untested)
        return cls(left, brought, gain, loss)


def is_better(end: Assessment, start: Assessment) -> bool:
    if start.is_blocked:
        return True
    trade = Trade.of(start, end)
    if trade.gain and trade.gain == trade.loss:  # Faults that are only not reported there decide.
        return _burden(end) < _burden(start)
    return trade.gain > trade.loss


def _burden(assessment: Assessment) -> int:
    return sum(map(weight, assessment.failing.values()))


def unbeaten(choices: Sequence[Assessment]) -> list[Assessment]:
    """Those than which none is better. Advice leads only to these, so it never leads further.

    A better combination has faults of less weight in all, so at least one is always unbeaten.
    """

    def standing(each: Assessment) -> object:
        return tuple(each.failing.items()), frozenset(each.cleared), frozenset(each.unknown)

    # Thousands of combinations have only a few sets of faults between them.
    kinds = {standing(each): each for each in choices}
    beaten = {
        key for key, each in kinds.items() if any(is_better(end, each) for end in kinds.values())
    }
    return [each for each in choices if standing(each) not in beaten]
