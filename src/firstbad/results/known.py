"""Holding a cell against the failures that matrix.toml declares as known."""

import re
from collections.abc import Iterable, Iterator, Sequence

from firstbad.config.matrix_tables import KnownFailure
from firstbad.model.revisions import meets
from firstbad.results.cells import Cell

KNOWN_FIELDS = ("known", "known_tests", "no_longer_fails")


def mark_known(cell: Cell, declared: Sequence[KnownFailure]) -> None:
    rules = [r for r in declared if r.case in (None, cell.case) and meets(cell.factors, r.when)]
    if not rules or cell.verdict == "not-run":
        return
    tests = {
        test: reason
        for test in cell.tests
        if (reason := _joined(rule.reason for rule in rules if _covers(rule, test)))
    }
    reason = ""
    if cell.tests and len(tests) == len(cell.tests):
        reason = _joined(r.reason for r in rules if any(_covers(r, test) for test in tests))
    elif cell.verdict != "pass":
        reason = _joined(rule.reason for rule in rules if not rule.tests)
    gone = [text for rule in rules for text in _did_not_fail(rule, cell)]
    # Through vars(), since cells share one set of fields.
    vars(cell).update(known=reason, known_tests=tests, no_longer_fails=gone)


def _covers(rule: KnownFailure, test: str) -> bool:
    return not rule.tests or any(_matches(pattern, test) for pattern in rule.tests)


def _matches(pattern: str, test: str) -> bool:
    """As on pytest's command line, a name covers all that is within it. Brackets are literal."""
    start = ".*".join(map(re.escape, pattern.removeprefix("./").rstrip("/").split("*")))
    return bool(re.fullmatch(rf"{start}((::|/|\[).*)?", test, re.DOTALL))


def _did_not_fail(rule: KnownFailure, cell: Cell) -> Iterator[str]:
    if cell.outdated or not cell.is_judged or cell.simulator:
        return
    if cell.verdict == "pass" and not rule.tests:
        yield rule.reason
    # A file that cannot be collected, or a hang, keeps the other tests from running.
    reached_tests = cell.tests and all("::" in test for test in cell.tests)
    if cell.verdict == "pass" or (reached_tests and cell.verdict != "hang"):
        for pattern in rule.tests:
            if not any(_matches(pattern, test) for test in cell.tests):
                yield f"{pattern}: {rule.reason}"


def _joined(reasons: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(reasons))
