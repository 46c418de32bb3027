"""Tell what a search will ask next, so that free cores can start on it.

The search itself still asks one question at a time. So it finds the same on any number of cores.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from firstbad.search.boundary import Side

Key = TypeVar("Key", bound=Hashable)
Found = TypeVar("Found")
Test = Callable[[Key, int], Side]

GOOD_FIRST, BAD_FIRST = (Side.GOOD, Side.BAD), (Side.BAD, Side.GOOD)
MOST_REPLAYS = 64


class _Unanswered(Exception):
    pass


def with_lookahead(
    search: Callable[[Test[Key]], Found],
    test: Test[Key],
    expect: Callable[[Iterator[Key]], object],
    guesses: Sequence[Side] = GOOD_FIRST,
) -> Found:
    """Before each test, `expect` is given its question and those that may follow, nearest first.

    `search` is replayed with guessed answers, so it must depend on nothing but its answers.
    """
    known: dict[Key, Side] = {}

    def announced(key: Key, left: int) -> Side:
        expect(_upcoming(search, known, guesses))
        known[key] = test(key, left)
        return known[key]

    return search(announced)


def _upcoming(
    search: Callable[[Test[Key]], object], known: Mapping[Key, Side], guesses: Sequence[Side]
) -> Iterator[Key]:
    futures = deque([known])
    for _ in range(MOST_REPLAYS):
        if futures:
            answers = futures.popleft()
            for key in _next_question(search, answers):
                yield key
                futures += [{**answers, key: side} for side in guesses]


def _next_question(search: Callable[[Test[Key]], object], answers: Mapping[Key, Side]) -> list[Key]:
    """Empty if these answers end the search."""

    def replay(key: Key, _: int) -> Side:
        if key not in answers:
            raise _Unanswered(key)
        return answers[key]

    try:
        search(replay)
    except _Unanswered as question:
        return list(question.args)
    return []
