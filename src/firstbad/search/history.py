"""Find the commit at which a history with merges turns from good to bad.

It searches one line of commits, and then the branch that was merged where that line turned. Unlike
`git bisect`, it never takes a commit for good because a later one is. So a branch that began
before an older fault was fixed is not blamed for that fault.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from firstbad.search.boundary import Side, find_boundary

MOST_SKIPS = 30  # Each may be a slow build, so after these the answer is a range.


class History:
    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """Each commit is listed before its parents."""
        self.parents = parents

    def ancestors(self, *commits: str) -> set[str]:
        """With those commits themselves."""
        found = set(commits)
        for commit, parents in self.parents.items():
            if commit in found:
                found.update(parents)
        return found

    def fork(self, one: str, other: str) -> str | None:
        """The last commit that both have."""
        shared = self.ancestors(one) & self.ancestors(other)
        return next((commit for commit in self.parents if commit in shared), None)

    def between(self, old: Sequence[str], new: str) -> list[str]:
        """What `new` has and the others lack, oldest first."""
        own = self.ancestors(new) - self.ancestors(*old)
        return [commit for commit in reversed(list(self.parents)) if commit in own]

    def line(self, old: str, new: str) -> list[str]:
        """From a commit to its descendant, by first parents wherever they lead there."""
        previous: dict[str, str | None] = {old: None}
        for commit in self.between([old], new):
            if parent := next((p for p in self.parents[commit] if p in previous), None):
                previous[commit] = parent
        line = [new]
        while parent := previous[line[-1]]:
            line.append(parent)
        return line[::-1]


@dataclass(frozen=True)
class Turn:
    good: str
    bad: str
    untested: list[str]  # The culprit is the bad commit, or one of these.


class HistorySearch:
    def __init__(self, history: History, test: Callable[[str, int], Side]) -> None:
        """`test` takes a commit, and about how many tests will follow."""
        self._history, self._test = history, test
        self._sides: dict[str, Side] = {}

    def side(self, commit: str, left: int = 0) -> Side:
        if commit not in self._sides:
            if list(self._sides.values()).count(Side.SKIP) >= MOST_SKIPS:
                return Side.SKIP
            self._sides[commit] = self._test(commit, left)
        return self._sides[commit]

    def find(self, old: str, bad: str) -> Turn | None:
        """None if `old`, an ancestor of `bad`, is bad too, or if no commit is seen to be good."""
        if self.side(old) is Side.BAD:
            return None
        self._sides[bad] = Side.BAD
        line = self._history.line(old, bad)
        start, end = find_boundary(0, len(line) - 1, lambda at, left: self.side(line[at], left))
        if self.side(line[start]) is not Side.GOOD:
            return None
        cleared = [line[start]]
        for at in range(start + 1, end + 1):
            for branch in (p for p in self._history.parents[line[at]] if p != line[at - 1]):
                fork = self._history.fork(line[start], branch)
                side = self.side(branch)
                if side is Side.BAD and fork and (inside := self.find(fork, branch)):
                    return inside
                # Either the branch is good, or it was bad from its start and the merge let that in.
                if side is Side.GOOD or (side is Side.BAD and fork and self.side(fork) is Side.BAD):
                    cleared.append(branch)
        return Turn(line[start], line[end], self._history.between(cleared, line[end])[:-1])
