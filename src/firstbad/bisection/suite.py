"""Where several tests fail, each may have a culprit of its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.classifier import Classifier, follow
from firstbad.bisection.probes import Probe, Probes
from firstbad.model.suites import only_test
from firstbad.search.boundary import Side
from firstbad.testing.oracles import SameFailure
from firstbad.text import counted

MOST_SEARCHES = 10

Search = Callable[[Attempt, Classifier, Probe | None], list[Boundary]]  # given the passing end


def for_each_failure(
    attempt: Attempt, classifier: Classifier, passing: Probe | None, search: Search
) -> list[Boundary]:
    """Search for one test's culprit, see which other tests that explains, and go on to the rest."""
    probes, failing = attempt.probes, classifier.origin
    waiting = list(classifier.oracle.example.failed_tests)
    if not waiting or probes.options.match_text:
        return search(attempt, classifier, passing)
    focus = _focus(probes, tuple(waiting), failing, passing)
    found: list[Boundary] = []
    for _ in range(MOST_SEARCHES):
        if not waiting:
            return found
        test = waiting.pop(0)
        own = probes.for_test(test, focus)
        good = passing and own.twin_of(passing)
        followed = follow(own, own.twin_of(failing), None)
        if followed is None or (good and followed.side(good, None) is not Side.GOOD):
            attempt.remarks.append(
                f"{test} was left out: it does not always pass at one end and fail at the other."
            )
            continue
        if classifier.oracle.example.failed_tests.keys() != {test}:
            probes.log(f"searching for what broke {test}")
        boundaries = search(replace(attempt, probes=own), followed, good)
        alike = [
            other
            for other in waiting
            if boundaries and all(_explains(b, other) for b in boundaries)
        ]
        waiting = [other for other in waiting if other not in alike]
        found += [replace(boundary, tests=(test, *alike)) for boundary in boundaries]
    if waiting:
        attempt.remarks.append(
            f"The search stopped with {counted(len(waiting), 'failing test')} unexplained. To go "
            f"on, name one, such as {waiting[0]}."
        )
    return found


def ignore_old_failures(attempt: Attempt, passing: Probe, failing: Probe) -> None:
    """Few suites are wholly green. Tests that fail at both ends must not hide those that broke."""
    probes = attempt.probes
    if not probes.space.case.invocation.command:
        return
    probes.ignore_tests(())
    probes.run(failing)
    if not any(run.failed_tests for run in failing.runs):
        return
    probes.run(passing)
    old, new = (
        {test for run in end.runs for test in run.failed_tests} for end in (passing, failing)
    )
    if old and new - old:
        probes.ignore_tests(old)


def ignored_tests(probes: Probes, passing: Probe) -> Iterator[str]:
    if tests := sorted(probes.ignored):
        some = ", ".join(tests[:3]) + (", and others" if tests[3:] else "")
        yield f"Left out {counted(len(tests), 'test')} that failed with {passing.name} too: {some}."


def _focus(
    probes: Probes, tests: tuple[str, ...], failing: Probe, passing: Probe | None
) -> tuple[str, ...]:
    """The failing tests, if at both ends they do alone what they do among the rest."""
    whole = failing.failures[0]
    has_others = any("::" in test for test in whole.passed_tests) or probes.ignored
    if not has_others or whole.ended_by != "exit":
        return ()
    alone = probes.run_only(failing, tests)
    is_alike = all(
        SameFailure(only_test(whole, test)).judge(only_test(alone, test)) is Side.BAD
        for test in tests
    )
    if is_alike and (passing is None or probes.run_only(passing, tests).passed):
        probes.log(f"from here on, only the {counted(len(tests), 'failing test')} will be run")
        return tests
    probes.log("the failing tests behave differently on their own, so all tests will be run")
    return ()


def _explains(boundary: Boundary, test: str) -> bool:
    passes = all(test in run.passed_tests for run in boundary.passing.runs)
    return passes and all(test in run.failed_tests for run in boundary.failing.runs)
