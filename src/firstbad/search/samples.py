"""Deciding from noisy measurements, such as times, with as few of them as will do.

Noise is taken to be in proportion to the value, so all sums are of logarithms.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

Samples = Sequence[float]
Measure = Callable[[bool, int], Samples | None]

LEAST_NOISE = 0.02  # A few runs can agree by luck.
FEWEST, MOST = 3, 30  # measurements of each side of a comparison
MOST_FOR_A_PROBE = 20
# In standard errors. A culprit needs the first, since a comparison is looked at after every run.
# A probe that is misplaced only costs time: both sides of the boundary are compared in the end.
SURE, FAIRLY_SURE = 3.2, 2.3


@dataclass(frozen=True)
class Noise:
    deviation: float
    freedom: int  # its degrees of freedom

    @classmethod
    def of(cls, groups: Iterable[Samples]) -> "Noise":
        """The spread within each group, pooled."""
        logs = [[math.log(value) for value in group] for group in groups if len(group) > 1]
        freedom = sum(len(group) - 1 for group in logs)
        squares = sum((value - fmean(group)) ** 2 for group in logs for value in group)
        return cls(max(LEAST_NOISE, math.sqrt(squares / max(1, freedom))), max(1, freedom))

    def margin(self, errors: float, *counts: int) -> float:
        """How far a mean, or a difference of means, can be off. It follows Student's t."""
        widened = errors * (
            1 + (errors**2 + 1) / (4 * self.freedom) + errors**4 / (19 * self.freedom**2)
        )
        return widened * self.deviation * math.sqrt(sum(1 / count for count in counts))


def level(samples: Samples) -> float:
    return fmean(map(math.log, samples))


def is_greater(low: Samples, high: Samples, ratio: float) -> bool | None:
    """Whether `high` is really greater, and by this ratio or more. None asks for more runs."""
    fewest = min(len(low), len(high))
    if fewest < FEWEST:
        return None
    gap, least = level(high) - level(low), math.log(ratio)
    noise, counts = Noise.of([low, high]), (len(low), len(high))
    if gap > max(least, noise.margin(SURE, *counts)):
        return True
    is_ruled_out = gap + noise.margin(FAIRLY_SURE, *counts) < least
    return False if is_ruled_out or fewest >= MOST else None


def compare(measure: Measure, ratio: float) -> bool:
    """`measure(is_high, n)` gives at least n samples of one side, or None if it cannot.

    The sides take turns, so that a machine that slows down slows both.
    """
    for count in range(1, MOST + 1):
        low, high = measure(False, count), measure(True, count)
        if low is None or high is None:
            return False
        if (answer := is_greater(low, high, ratio)) is not None:
            return answer
    raise AssertionError("with the most samples there is always an answer")


def flipped(measure: Measure) -> Measure:
    """With the two sides exchanged."""
    return lambda is_high, count: measure(not is_high, count)


def is_close(samples: Samples, threshold: float, noise: Noise) -> bool:
    """Whether one more run is needed to tell on which side of a level these lie."""
    distance = abs(level(samples) - threshold)
    return distance < noise.margin(FAIRLY_SURE, len(samples)) and len(samples) < MOST_FOR_A_PROBE
