"""Reading what the pytest plugin noted: the failure is the failing test, with its exception."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from firstbad.model.runs import Run
from firstbad.model.suites import led_by_first_failure
from firstbad.workloads import signature
from firstbad.workloads.workload import Ending

USAGE_ERROR, NO_TESTS = 4, 5  # pytest's exit statuses

Event = dict[str, Any]


def with_tests(run: Run, ending: Ending) -> Run:
    """The run as it was, if no pytest session took place in it."""
    events = list(_events(ending))
    if not any(event["event"] == "failed" for event in events) and (why := _misuse(run, ending)):
        return run.model_copy(update={"verdict": "not-run", "signature": "", "reason": why})
    if not events:
        return run

    def tests(*kinds: str) -> dict[str, Event]:
        # Of several failures in one test, as in its body and then its teardown, the first counts.
        found: dict[str, Event] = {}
        for event in (event for event in events if event["event"] in kinds):
            found.setdefault(ending.scrub(event["test"]), event)
        return found

    raised, passed = tests("raised"), tests("passed")
    failed = {
        test: _failure(test, raised.get(test) or _from_text(event["text"]), ending)
        for test, event in tests("failed").items()
    }
    finished = tests("finished", "collected", "skipped", "failed")
    unfinished = [test for test in tests("started") if test.strip(".") and test not in finished]
    if unfinished and run.ended_by != "exit":
        test = unfinished[-1]
        failed[test] = _as_failure_of(test, run)
    files = [test.partition("::")[0] for test in passed]  # Given one test, pytest reports no file.
    sound = [t for t in dict.fromkeys([*passed, *files, *tests("collected")]) if t not in failed]
    run = run.model_copy(update={"failed_tests": failed, "passed_tests": sound})
    if failed:
        return led_by_first_failure(run)
    if not passed and (run.passed or ending.seen.status == NO_TESTS):
        why = "every test was skipped" if tests("finished", "skipped") else "no test was collected"
        return run.model_copy(update={"verdict": "not-run", "signature": "", "reason": why})
    return run


def _misuse(run: Run, ending: Ending) -> str:
    """A mistyped test or option is no failure of the code."""
    found = re.search(r"(?ms)^ERROR: (?:usage: .*?: error: )?([^\n]*)", run.log)
    is_usage_error = ending.seen.status == USAGE_ERROR and not run.exception
    is_pytests = (ending.sandbox.root / "plugin-loaded").exists()
    return f"pytest says: {found[1]}" if found and is_usage_error and is_pytests else ""


def _events(ending: Ending) -> Iterator[Event]:
    notes = ending.sandbox.root / "tests"
    for line in notes.read_text("utf-8").splitlines() if notes.exists() else ():
        with contextlib.suppress(ValueError):  # The last may have been cut short by a kill.
            yield json.loads(line)


def _from_text(text: str) -> Event:
    """Where the test ran in another process, as under pytest-xdist, there is only its report."""
    is_bare_assert = text.startswith("E   assert ")
    unknown = ("AssertionError", text[4:]) if is_bare_assert else ("Failed", text)
    kind, message = signature.printed_exception(text) or unknown
    is_assertion = kind in ("AssertionError", "Failed")
    return {"kind": kind, "message": message, "is_assertion": is_assertion, "lines": []}


def _failure(test: str, raised: Event, ending: Ending) -> Run:
    message = ending.scrub(raised["message"].encode("utf-8", "replace").decode())
    return Run(
        verdict="wrong" if raised["is_assertion"] else "crash",
        ended_by="exit",
        signature=f"{test}: {signature.of_exception(raised['kind'], message, ending.noise)}",
        exception=raised["kind"],
        message=signature.steady(message, ending.noise),
        lines=raised["lines"],
    )


def _as_failure_of(test: str, run: Run) -> Run:
    """A hang or a crash of the whole process belongs to the test that was running."""
    how = run.model_dump(include={"verdict", "ended_by", "reason"})
    return Run(**how, signature=f"{test}: {run.signature}")
