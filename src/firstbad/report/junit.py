"""The results as JUnit XML: a suite for each case, and a test for each of its environments."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from firstbad.model.runs import FAILURES
from firstbad.report import escape, known
from firstbad.results.cells import Cell, Record
from firstbad.results.findings import Findings

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def as_xml(findings: Findings) -> str:
    """It starts with `JUNIT_START`, by which a later run knows not to copy the file."""
    by_case = defaultdict(list)
    for cell in findings.cells:
        record = cell if isinstance(cell, Record) else findings.record(cell)
        by_case[cell.case].append(_testcase(record))
    root = Element("testsuites", name="firstbad")
    for case, tests in by_case.items():
        suite = SubElement(root, "testsuite", name=escape.xml(case))
        suite.extend(tests)
        _add_totals(suite)
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    _add_totals(root)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_totals(parent: Element) -> None:
    tests = parent.findall(".//testcase")
    parent.set("tests", str(len(tests)))
    parent.set("failures", str(len(parent.findall(".//failure"))))
    parent.set("errors", "0")
    parent.set("time", f"{sum(float(test.attrib['time']) for test in tests):.3f}")


def _testcase(record: Record) -> Element:
    pins = record.factors | {"python": record.python_series}
    name = ", ".join(f"{factor} {version}" for factor, version in pins.items())
    case, time = escape.xml(record.case), f"{record.duration:.3f}"
    test = Element("testcase", classname=case, name=name, time=time)
    if why := _why_skipped(record):
        SubElement(test, "skipped", message=escape.xml(why))
    elif record.verdict in FAILURES:
        signatures = [record.tests.get(name, record.signature) for name in record.failed]
        message = escape.xml(signatures[0])
        failure = SubElement(test, "failure", type=record.verdict, message=message)
        failure.text = escape.xml("\n".join(signatures))
    log = [] if record.verdict == "pass" else [_COLOURS.sub("", record.log), record.stacks]
    if output := "\n".join(filter(None, [*known.notes([record]), *log])):
        SubElement(test, "system-out").text = escape.xml(output)
    return test


def _why_skipped(cell: Cell) -> str:
    if cell.known:
        return f"known failure: {cell.known}"
    if cell.evidence == "inferred":
        return f"not run; {cell.word} is inferred from the versions on both sides"
    if not cell.is_judged:
        return f"{cell.verdict}: {cell.reason}"
    if cell.simulator and cell.verdict == "pass":
        return f"it ran on {cell.simulator}, which is not a pass"
    return ""
