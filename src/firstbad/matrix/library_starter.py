"""`firstbad init` in a library's folder: a matrix of its dependencies and Pythons."""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from firstbad.config import markers
from firstbad.config.case import Case
from firstbad.config.case_loader import CaseLoader
from firstbad.config.local_project import PROJECT_FILES, Local, find_project
from firstbad.config.matrix import Matrix
from firstbad.config.project import OWN_PATHS
from firstbad.envs.planner import Planner
from firstbad.envs.pythons import PYTHON_SERIES
from firstbad.errors import UsageError
from firstbad.matrix.library import Library, allowed_range
from firstbad.matrix.library_rows import LibraryRows
from firstbad.matrix.library_versions import Span, VersionChooser
from firstbad.matrix.suite_needs import RUNNER, SuiteNeeds, find_suite_needs
from firstbad.model.requirements import name_of
from firstbad.model.revisions import PYTHON, Pins, order, series
from firstbad.testing.context import Context
from firstbad.testing.tester import UvTester

MAINTAINED_PYTHONS = 5

HEAD = """\
title = {title}
python = {pythons}

# The library, and the tools for its tests{where}.
with = {with_}
{groups}
# Whatever a row does not pin is today's release, and no lock file is used.
as-of = "today"

[[case]]
name = "tests"
command = ["python", "-m", "{runner}"]

# One row for each Python. "latest" is what an install gives today on that Python, within the
# range that the library declares.{no_axes}
[axes]
{axes}
"""
NO_AXES = " With no dependency to vary, the test runner is the axis."
TOGETHER = """
# Every combination would be too many, so older releases are added as single rows. A package that
# a row leaves out is "latest". First, the oldest allowed releases that install together:"""
ALONE = "\n# Then one package at a time, which shows whose release is to blame:"
KNOWN = """
# A failure that you know of does not fail `firstbad matrix --fail-on-new`:
#
# [[known]]
# when = {{ {axis} = "<2" }}
# tests = ["tests/test_a.py::test_b"]
# reason = "why it fails"
"""


def library_matrix(root: Path, context: Context, pythons: Sequence[str] = ()) -> str:
    """The text of matrix.toml."""
    library = _open(root.resolve(), context)
    own, pythons = library.requirements, _pythons(library, pythons)
    suite = find_suite_needs(library)
    where = suite.where if suite else f"no list of them was found, so only {RUNNER} is installed"
    context.log(f"test tools: {where}")
    suite = suite or SuiteNeeds("")

    names = []
    for name in dict.fromkeys(map(name_of, own)):
        if any(allowed_range(name, own, python) is not None for python in pythons):
            names.append(name)
        else:
            context.log(f"left out {name}, which these Pythons do not need on this platform")
    axes = {name: "latest" for name in names or [RUNNER]}
    matrix = Matrix.check({"python": pythons, "axes": axes}, "init")
    planner = Planner(matrix, context.index, context.machine.platform)
    needs, planner.local = library.needs(
        Local(library.project, suite.extras, suite.groups), *suite.more
    )
    case = Case("", "", dependencies=(*needs, RUNNER))
    rows = LibraryRows(planner, UvTester(context), own, [case])
    for python in pythons:
        if failure := rows.resolve({PYTHON: python}).failure:
            context.log(f"the tests may not install on Python {python}: {failure.reason}")

    chooser = VersionChooser(own, pythons, planner, rows, context)
    spans = [span for span in chooser.spans(names) if span.versions[1:]]
    together = chooser.oldest_together(spans)
    alone = chooser.one_at_a_time(spans, together)
    includes = _includes(together, alone, names_python=len(pythons) > 1)
    head = _head(library, suite, pythons, names)
    return head + "\n".join([*includes, KNOWN.format(axis=next(iter(axes)))])


def _open(folder: Path, context: Context) -> Library:
    if (found := find_project(folder)) != folder:
        advice = f"run it in {found}" if found else "run it in a library's folder"
        raise UsageError(
            f"init: there is no {' or '.join(PROJECT_FILES)} here; {advice}, or name the packages "
            "to test, as in `firstbad init rich`"
        )
    loader = CaseLoader(folder, OWN_PATHS)
    return Library(loader.project(folder), loader, context)


def _pythons(library: Library, given: Sequence[str]) -> list[str]:
    required, context = library.requires_python, library.context
    for python in given:
        if not markers.allows(required, python):
            raise UsageError(f"--python: {library.name} requires Python {required}, not {python}")
    if given:
        return sorted(set(map(series, given)), key=order)
    released = [python for python in PYTHON_SERIES if _release_day(python) <= date.today()]
    allowed = [python for python in released if markers.allows(required, python)]
    allowed = allowed[-MAINTAINED_PYTHONS:] if required == "*" else allowed
    found = [python for python in allowed if context.pythons.find(python, download=True)]
    if not found:
        raise UsageError(
            f"init: {library.name} requires Python {required}, and none such is installed or "
            "could be downloaded; install one, for example with `uv python install`"
        )
    if missing := [python for python in allowed if python not in found]:
        context.log(
            f"left out Python {', '.join(missing)}: not installed, and not to be downloaded"
        )
    return found


def _release_day(python: str) -> date:
    """There is a new series every October (PEP 602), and 3.13 came in 2024."""
    return date(2011 + int(python.split(".")[1]), 11, 1)


def _head(library: Library, suite: SuiteNeeds, pythons: list[str], names: list[str]) -> str:
    has_groups = suite.groups or library.project.groups
    itself = f".[{','.join(suite.extras)}]" if suite.extras else "."
    return HEAD.format(
        title=_toml(library.name),
        pythons=_toml(pythons),
        where=f" from {suite.where}" if suite.where else ": add any that they need here",
        with_=_toml([itself, *suite.more]),
        groups=f"groups = {_toml(suite.groups)}  # No other group is installed.\n"
        if has_groups
        else "",
        runner=RUNNER,
        no_axes="" if names else NO_AXES,
        axes="\n".join(f'{name} = ["latest"]' for name in names or [RUNNER]),
    )


def _includes(together: list[Pins], alone: list[Span], *, names_python: bool) -> Iterator[str]:
    def include(values: dict[str, object], python: str) -> str:
        values = {name: value for name, value in values.items() if name != PYTHON}
        values |= {PYTHON: python} if names_python else {}
        return "[[include]]\n" + "\n".join(f"{key} = {_toml(v)}" for key, v in values.items())

    if together:
        yield TOGETHER
        yield "\n\n".join(include({**pins}, pins[PYTHON]) for pins in together)
    if alone:
        yield ALONE
        yield "\n\n".join(include({span.name: span.versions}, span.python) for span in alone)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
