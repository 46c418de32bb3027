"""One run of many tests, seen as a run of only some of them."""

from collections.abc import Collection

from firstbad.model.runs import Run
from firstbad.text import counted

_OF_A_FAILURE = ("verdict", "ended_by", "signature", "reason", "exception", "message", "lines")
_PASS = Run(verdict="pass", ended_by="exit")


def led_by_first_failure(run: Run) -> Run:
    first, *others = run.failed_tests.values()
    led = _ending_as(run, first)
    if others:
        more = f"{counted(len(others), 'more test')} failed"
        led.reason = "; ".join(filter(None, [led.reason, more]))
    return led


def only_test(run: Run, test: str) -> Run:
    """Where the test was never reached, whatever stopped the run stands."""
    if test in run.failed_tests:
        return _ending_as(run, run.failed_tests[test])
    if test in run.passed_tests:
        return _ending_as(run, _PASS)
    if run.passed:
        return _ending_as(run, Run(verdict="not-run", reason=f"{test} was skipped, or not found"))
    return run


def without_tests(run: Run, tests: Collection[str]) -> Run:
    failed = {test: how for test, how in run.failed_tests.items() if test not in tests}
    if len(failed) == len(run.failed_tests):
        return run
    run = run.model_copy(update={"failed_tests": failed})
    return led_by_first_failure(run) if failed else _ending_as(run, _PASS)


def _ending_as(run: Run, other: Run) -> Run:
    return run.model_copy(update={name: getattr(other, name) for name in _OF_A_FAILURE})
