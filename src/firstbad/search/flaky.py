"""Find a boundary when the bad side fails only some of the time.

The model: good positions never fail, and bad ones fail at one unknown rate. With a flat prior on
that rate, the evidence for "k is the first bad position" is a Beta function of all the failures
and of the passes from k on. A failure settles its position; a pass only shifts the odds.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

MOST_RUNS = 3000
MOST_REPEATS = 7


class Tally(NamedTuple):
    passes: int = 0
    failures: int = 0


@dataclass(frozen=True)
class Located:
    good: int | None  # None: the end that was taken for good fails too
    bad: int
    confidence: float


def locate(
    count: int,
    run_again: Callable[[int, float], Tally | None],
    known: Mapping[int, Tally],
    confidence: float,
) -> Located:
    """Position 0 is taken for good; the last has failed, as `known` must show.

    `run_again` is given a position and the confidence so far. It returns that position's whole
    tally, or None if it cannot be judged.
    """
    tallies = {at: known.get(at, Tally()) for at in range(count)}
    for _ in range(MOST_RUNS):
        odds = _first_bad_odds(tallies)
        best = max(odds, key=lambda at: odds[at][0])
        good = max((at for at in tallies if at < best), default=None)
        if odds[best][0] >= confidence and (good is not None or tallies[best].failures):
            break
        at = _most_telling(odds)
        if (tally := run_again(at, odds[best][0])) is None:
            del tallies[at]
        else:
            tallies[at] = tally
    return Located(good, best, odds[best][0])


def passes_needed(seen: Tally, error: float) -> int:
    """How many passes in a row a bad position, with this tally, gives only with that chance."""
    chance, passes = 1.0, 0
    while chance > error and passes < MOST_RUNS:
        chance *= (seen.passes + 1 + passes) / (sum(seen) + 2 + passes)
        passes += 1
    return passes


def affordable_repeats(duration: float, seconds: float) -> int:
    """How often to repeat a run that an answer rests on, given the time for it: at least once."""
    return max(1, min(MOST_REPEATS, int(seconds / max(0.01, duration))))


def _first_bad_odds(tallies: Mapping[int, Tally]) -> dict[int, tuple[float, float]]:
    """For each position that could be the first bad one: its probability, and the failure rate."""
    failures = sum(tally.failures for tally in tallies.values())
    passes = sum(tally.passes for tally in tallies.values())
    logs = {}
    for at, tally in tallies.items():
        evidence = math.lgamma(passes + 1) - math.lgamma(passes + failures + 2)
        logs[at] = evidence, (failures + 1) / (passes + failures + 2)
        if tally.failures:
            break
        passes -= tally.passes
    top = max(evidence for evidence, _ in logs.values())
    total = sum(math.exp(evidence - top) for evidence, _ in logs.values())
    return {at: (math.exp(evidence - top) / total, rate) for at, (evidence, rate) in logs.items()}


def _most_telling(odds: Mapping[int, tuple[float, float]]) -> int:
    """The position whose next run shares the most information with the answer."""
    gains = {}
    fails = noise = 0.0
    for at, (probability, rate) in odds.items():
        fails += probability * rate
        noise += probability * _entropy(rate)
        gains[at] = _entropy(fails) - noise
    return max(gains, key=gains.__getitem__)


def _entropy(p: float) -> float:
    return -sum(x * math.log(x) for x in (p, 1 - p) if x > 0)
