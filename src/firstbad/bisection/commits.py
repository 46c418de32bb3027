"""From the release to the commit: the same case and dependencies, with each commit's own build."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.bisection.answer import Change, Commit
from firstbad.bisection.attempt import Boundary
from firstbad.bisection.classifier import Classifier, Contradiction
from firstbad.bisection.probes import Probe
from firstbad.envs.messages import Refusal
from firstbad.envs.planner import Day
from firstbad.envs.request import Wheel
from firstbad.matrix.progress import activity
from firstbad.model.requirements import name_of
from firstbad.search.boundary import Side
from firstbad.search.history import History, HistorySearch, Turn
from firstbad.sources.clone import Clone
from firstbad.sources.tags import tag_of
from firstbad.text import counted, shorten

MOST_ATTEMPTS = 3
OPPOSITE = {Side.GOOD: Side.BAD, Side.BAD: Side.GOOD, Side.SKIP: Side.SKIP}


class NoCommit(Exception):
    """Why none can be named. The answer about the release stands."""


class CommitSearch:
    def __init__(
        self, change: Change, found: Boundary, clone: Clone, build: Callable[[str], Wheel]
    ) -> None:
        self._change, self._found, self._clone, self._build = change, found, clone, build
        self._classifier, self._probes = found.classifier, found.classifier.probes
        self._package = change.installed_as.get(change.package, change.package)
        self._opened: dict[str, Probe | Refusal] = {}
        self.tags = self._tag(change.before), self._tag(change.after)

    def find(self) -> Commit:
        for _ in range(MOST_ATTEMPTS):
            # What is seen of a commit must not overturn what was found of the releases.
            self._classifier = Classifier(
                self._probes, self._classifier.oracle, self._classifier.origin
            )
            with contextlib.suppress(Contradiction):
                return self._find()
        raise NoCommit("the same commit keeps giving different results")

    def _find(self) -> Commit:
        old, new = map(self._clone.commit_of, self.tags)
        new_side = Side.BAD if self._change.kind == "regression" else Side.GOOD
        self._check_tag(self.tags[0], old, self._change.before, OPPOSITE[new_side])
        self._check_tag(self.tags[1], new, self._change.after, new_side)

        history = History(self._clone.parents(old, new))
        span = f"from {self.tags[0]} to {self.tags[1]}"
        self._probes.log(
            f"searching the {counted(len(history.between([old], new)), 'commit')} {span}"
        )
        if (fork := history.fork(old, new)) is None:
            raise NoCommit(f"the tags {' and '.join(self.tags)} have no commit in common")
        if turn := self._turn(history, fork, new, new_side):
            return self._describe(turn, history)
        # The newer release may only lack something that the older one's branch was given.
        is_unchanged = self._side(fork) is new_side
        if is_unchanged and (turn := self._turn(history, fork, old, OPPOSITE[new_side])):
            return self._describe(turn, history).model_copy(update={"only_in": self.tags[0]})
        raise NoCommit(
            f"the tags {' and '.join(self.tags)} are on branches that part at {fork[:8]}, which "
            f"could not be tested: {self._outcome(fork)}"
        )

    def _turn(self, history: History, old: str, new: str, new_side: Side) -> Turn | None:
        """To the search of a history, bad is whatever the later commit does."""

        def test(commit: str, left: int) -> Side:
            side = self._side(commit, left)
            return side if new_side is Side.BAD else OPPOSITE[side]

        if turn := HistorySearch(history, test).find(old, new):
            before, after = self._probe(turn.good), self._probe(turn.bad)
            self._classifier.confirm(
                *((before, after) if new_side is Side.BAD else (after, before))
            )
        return turn

    def _tag(self, version: str) -> str:
        if tag := tag_of(self._clone.tags, self._package, version):
            return tag
        raise NoCommit(
            f"the repository has no tag for {self._package} {version}. If it is a clone of yours, "
            "it may need `git fetch --tags`, with `--unshallow` if it is shallow"
        )

    def _check_tag(self, tag: str, commit: str, version: str, expected: Side) -> None:
        if self._side(commit) is expected:
            return
        if isinstance(self._opened[commit], Refusal):
            raise NoCommit(f"the tag {tag} does not build: {self._outcome(commit)}")
        released = self._found.passing if expected is Side.GOOD else self._found.failing
        raise NoCommit(
            f"the tag {tag} does not behave as the release does. Built here, it gives "
            f"{self._outcome(commit)}, and {self._package} {version} from the index gives "
            f"{self._probes.outcome(released)}. The release may have been made from other code, or "
            "the cause may lie in how it was built"
        )

    def _side(self, commit: str, left: int = 0) -> Side:
        if commit not in self._opened:
            name = f"{commit[:8]} {shorten(self._clone.fact(commit, '%s'), 50)}"
            activity.debug("building %s", name)
            try:
                self._opened[commit] = self._open(self._build(commit), name)
            except Refusal as refusal:
                self._opened[commit] = refusal
                self._probes.log(f"  commit  {name}: does not build; skipped")
        probe = self._opened[commit]
        is_built = isinstance(probe, Probe)
        return self._classifier.side(self._probe(commit), "commit", left) if is_built else Side.SKIP

    def _probe(self, commit: str) -> Probe:
        probe = self._opened[commit]
        assert isinstance(probe, Probe)
        return probe

    def _outcome(self, commit: str) -> str:
        probe = self._opened[commit]
        return probe.summary if isinstance(probe, Refusal) else self._probes.outcome(probe)

    def _open(self, wheel: Wheel, name: str) -> Probe:
        """A dependency that only one of the releases has is installed if the commit requires it."""
        good, bad = map(self._probes.pins, (self._found.passing, self._found.failing))
        held = {factor: version for factor, version in bad.items() if factor in good}
        required = map(Requirement, wheel.requires)
        more = [str(r) for r in required if canonicalize_name(r.name) not in held and not r.url]
        spec = self._probes.space.exactly(held, Day.TODAY, good | bad, more)
        others = tuple(text for text in spec.request.requirements if name_of(text) != wheel.name)
        spec = spec.requesting(requirements=others, without=(*spec.request.without, wheel.name))
        return self._probes.open(replace(spec, wheel=wheel), name, is_check=True)

    def _describe(self, turn: Turn, history: History) -> Commit:
        fact = self._clone.fact
        return Commit(
            sha=turn.bad,
            subject=fact(turn.bad, "%s"),
            untested=turn.untested,
            author=fact(turn.bad, "%an"),
            day=date.fromisoformat(fact(turn.bad, "%cs")),
            is_merge=len(history.parents[turn.bad]) > 1,
            previous=turn.good,
            outcomes=(self._outcome(turn.good), self._outcome(turn.bad)),
            tags=self.tags,
        )
