"""A pytest plugin that notes how each test ends at once, so that a crash or a hang loses nothing.

It uses only hooks that pytest has had for many years, since pytest may be the suspect.
"""

from __future__ import annotations

import json
import os
from typing import Any

import _firstbad_hooks

_firstbad_hooks.note("plugin-loaded", "")
# A pytest that a test starts is a part of that test.
_others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if any(_others):
    os.environ["PYTEST_PLUGINS"] = ",".join(_others)


def _note(event: str, test: str = "", **facts: object) -> None:
    _firstbad_hooks.note("tests", json.dumps({"event": event, "test": test, **facts}) + "\n")


def pytest_configure(config: Any) -> None:
    # One file that has never imported must not keep all the other tests from running.
    config.option.continue_on_collection_errors = True


def pytest_sessionstart() -> None:
    _note("session")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    with open(os.path.join(_firstbad_hooks.notes, "only-tests"), encoding="utf-8") as file:
        only = set(json.load(file))
    if only:
        items[:] = [item for item in items if only & {node.nodeid for node in item.listchain()}]


def pytest_collectstart(collector: Any) -> None:
    _note("started", collector.nodeid)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _note("failed", report.nodeid, text=str(report.longrepr)[-4000:])
    else:
        _note("collected" if report.passed else "skipped", report.nodeid)


def pytest_runtest_logstart(nodeid: str) -> None:
    _note("started", nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        text = "E   " + crash.message if crash else str(report.longrepr)[-4000:]
        _note("failed", report.nodeid, text=text)
    elif report.when == "call" and (report.passed or hasattr(report, "wasxfail")):
        _note("passed", report.nodeid)
    elif report.when == "teardown":
        _note("finished", report.nodeid)


def pytest_exception_interact(node: Any, call: Any) -> None:
    if call.excinfo is None:
        return
    error = call.excinfo.value
    if type(error).__name__ == "CollectError":  # It wraps the error that stopped the import.
        error = error.__cause__ or error.__context__ or error
    file = node.nodeid.partition("::")[0].rpartition("/")[2]
    lines, frame = [], error.__traceback__
    while frame:
        if os.path.basename(frame.tb_frame.f_code.co_filename) == file:
            lines.append(frame.tb_lineno)
        frame = frame.tb_next
    try:
        message = str(error)[:20000]
    except Exception:
        message = ""
    kind = type(error).__name__
    is_assertion = isinstance(error, AssertionError) or kind == "Failed"
    _note("raised", node.nodeid, kind=kind, message=message, is_assertion=is_assertion, lines=lines)
