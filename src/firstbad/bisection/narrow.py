"""Find the step on a timeline at which a failure begins or ends."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from firstbad.bisection.attempt import Attempt, Boundary, Skip
from firstbad.bisection.classifier import Classifier, follow
from firstbad.bisection.probes import Probe
from firstbad.bisection.timeline import Timeline
from firstbad.search import flaky
from firstbad.search.boundary import Side, find_boundary, step_outward
from firstbad.search.lookahead import BAD_FIRST, GOOD_FIRST, Found, Test, with_lookahead
from firstbad.testing.oracles import SameFailure, fails_at_same_place

MOST_SLOW_BUILDS = 2  # when looking outward, where they may all be in vain


class Narrower:
    def __init__(self, attempt: Attempt, classifier: Classifier, timeline: Timeline) -> None:
        self._attempt, self._classifier, self._timeline = attempt, classifier, timeline
        self._probes = attempt.probes

    def between(self, good: int, bad: int) -> Boundary:
        """Releases that must be compiled are left until they are all that hides the boundary."""
        confidence = None
        for may_compile in (False, True):
            if self._probes.is_flaky:
                good, bad, confidence = self._locate(good, bad, may_compile)
            else:
                search = partial(find_boundary, good, bad)
                good, bad = self._ahead(search, self._tester("search", may_compile), GOOD_FIRST)
        boundary = replace(self._confirmed(self._classifier, good, bad), confidence=confidence)
        return self._look_into_gap(boundary, good, bad)

    def outward(self, bad: int, *, newer: bool) -> Boundary | None:
        end = len(self._timeline.versions) - 1 if newer else 0
        test = self._tester("newer" if newer else "older", may_compile=True)
        builds: set[int] = set()
        tried: set[int] = set()
        for most_builds in (0, MOST_SLOW_BUILDS):

            def test_cheaply(at: int, left: int, most_builds: int = most_builds) -> Side:
                if self._timeline.must_compile(at) and at not in builds:
                    if len(builds) >= most_builds:
                        return Side.SKIP
                    builds.add(at)
                tried.add(at)
                return test(at, left)

            if found := self._ahead(partial(step_outward, bad, end), test_cheaply, BAD_FIRST):
                return self.between(*found)
        # That none passes is an answer too, and it rests on each of these.
        for at in sorted(tried):
            if not self._timeline.why_unusable(at) and self._timeline.probe(at).failures:
                provisional = self._attempt.is_first
                self._probes.run(self._timeline.probe(at), alone=True, provisional=provisional)
        return None

    def _ahead(
        self, search: Callable[[Test[int]], Found], test: Test[int], guesses: Sequence[Side]
    ) -> Found:
        timeline = self._timeline

        def is_cheap(at: int) -> bool:
            """Nothing is compiled on a guess, and no Python is downloaded."""
            has_python = self._probes.space.pythons.find(timeline.probe(at).spec.target.python)
            return bool(has_python) and not (timeline.why_unusable(at) or timeline.must_compile(at))

        with self._probes.planning(provisional=self._attempt.is_first) as expect:

            def announce(positions: Iterator[int]) -> None:
                expect(map(timeline.probe, filter(is_cheap, positions)))

            return with_lookahead(search, test, announce, guesses)

    def _look_into_gap(self, boundary: Boundary, good: int, bad: int) -> Boundary:
        """The releases that hide a boundary may fail too, with another message."""
        timeline, probe = self._timeline, self._timeline.probe
        failing = [at for at in _inner(good, bad) if probe(at).failures]
        if not failing or self._probes.options.names_one_failure:
            return boundary
        oracle = self._classifier.oracle
        reworded = next(filter(self._is_reworded, failing), None)
        if reworded is not None and isinstance(oracle, SameFailure):
            wider = oracle.accepting(probe(reworded).failures[0])
            note = (
                f"the message changes: {timeline.factor} {timeline.versions[bad]} fails at the "
                f"same place with {probe(bad).failures[0].signature}. If that is a separate fault, "
                "--match exact follows it alone"
            )
            classifier = Classifier(self._probes, wider, self._classifier.origin)
            boundary = replace(self._confirmed(classifier, good, reworded), notes=(note,))
            for at in filter(self._is_reworded, failing):
                self._attempt.skipped.pop((timeline.factor, timeline.versions[at]), None)
        if failing[0] == reworded:
            return boundary
        neighbour = probe(failing[0])
        if self._does_not_load(neighbour):
            release = f"{timeline.factor} {timeline.versions[failing[0]]}"
            note = f"{release}, next to the release that passes, gives {neighbour.summary}"
            return replace(boundary, notes=(*boundary.notes, note))
        if other := follow(self._probes, neighbour, "other"):
            self._attempt.leads.append(self._confirmed(other, good, failing[0]))
        return boundary

    def _is_reworded(self, at: int) -> bool:
        probe, example = self._timeline.probe(at), self._classifier.oracle.example
        # A mixture that the packages forbid can fail anywhere, so it must look more alike.
        is_credible = not self._probes.resolution(probe).forced or (
            probe.failures[0].exception == example.exception != ""
        )
        return is_credible and fails_at_same_place(probe.failures[0], example)

    def _does_not_load(self, probe: Probe) -> bool:
        """Packages that do not fit together are only skipped, like those that do not install."""
        run = probe.failures[0]
        is_import_error = run.in_import and run.exception in ("ImportError", "ModuleNotFoundError")
        return is_import_error or self._probes.resolution(probe).forced

    def _confirmed(self, classifier: Classifier, good: int, bad: int) -> Boundary:
        timeline = self._timeline
        passing, failing = timeline.probe(good), timeline.probe(bad)
        classifier.confirm(passing, failing)
        untested = timeline.versions[min(good, bad) + 1 : max(good, bad)]
        return Boundary(timeline.factor, passing, failing, classifier, untested)

    def _tester(self, phase: str, may_compile: bool) -> Callable[[int, int], Side]:
        def test(at: int, left: int) -> Side:
            if not self._is_worth_trying(at, may_compile):
                return Side.SKIP
            probe = self._timeline.probe(at)
            side = self._classifier.side(probe, phase, left, provisional=self._attempt.is_first)
            if side is Side.SKIP:
                self._skip(at)
            return side

        return test

    def _locate(self, good: int, bad: int, may_compile: bool) -> tuple[int, int, float]:
        """The same search, for a failure that shows only in some runs."""
        inner = [at for at in _inner(good, bad) if self._is_worth_trying(at, may_compile)]
        path = [good, *inner, bad]
        probes = [self._timeline.probe(at) for at in path]

        def run_again(n: int, confidence: float) -> flaky.Tally | None:
            self._probes.run(probes[n], len(probes[n].runs) + 1)
            self._probes.show("search", probes[n], f"{confidence:.1%} sure")
            if (tally := self._classifier.tally(probes[n])) is None:
                self._skip(path[n])
            return tally

        tallies = {n: self._classifier.tally(probe) for n, probe in enumerate(probes) if probe.runs}
        known = {n: tally for n, tally in tallies.items() if tally}
        found = flaky.locate(len(path), run_again, known, self._probes.options.confidence)
        if found.good is None:  # The good end fails too, so confirming it will restart the search.
            return good, bad, found.confidence
        return path[found.good], path[found.bad], found.confidence

    def _is_worth_trying(self, at: int, may_compile: bool) -> bool:
        timeline = self._timeline
        if reason := timeline.why_unusable(at):
            self._attempt.skipped[timeline.factor, timeline.versions[at]] = Skip(reason)
            return False
        return may_compile or not timeline.must_compile(at)

    def _skip(self, at: int) -> None:
        timeline = self._timeline
        self._attempt.skip(timeline.factor, timeline.versions[at], timeline.probe(at))


def _inner(good: int, bad: int) -> range:
    """The positions between the two, from the good side."""
    step = 1 if bad > good else -1
    return range(good + step, bad, step)
