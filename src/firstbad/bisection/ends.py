"""--good and --bad read together, since each can change what the other means."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from firstbad.bisection.bounds import (
    AtVersion,
    Bound,
    BoundReader,
    Given,
    Pinned,
    by_python_series,
    python_of,
)
from firstbad.bisection.git_ends import git_ends, why_no_revision
from firstbad.bisection.subject import Subject
from firstbad.config.local_project import find_project
from firstbad.config.locks import parts_of
from firstbad.config.matrix import Matrix
from firstbad.config.pinfiles import load_listing
from firstbad.errors import UsageError
from firstbad.model.requirements import name_of
from firstbad.model.revisions import PYTHON, RUNNING_PYTHON, packages
from firstbad.testing.context import Context
from firstbad.testing.local import local_names, python_for

OPTIONS = ("--good", "--bad")


def read_ends(
    subject: Subject,
    context: Context,
    package: str | None,
    ends: tuple[Given | None, Given | None],
) -> tuple[Bound | None, Bound | None, Matrix | None]:
    """The ends decide whether the matrix applies, and so which Python they are to be read for."""
    case, options, folder = subject.case, subject.options, _project_folder(subject)
    by_version = bool(package) or _implies_a_package(subject)
    old, new = git_ends(ends, folder, by_version=by_version)
    python = options.python or python_for(case, context) or RUNNING_PYTHON
    reader = BoundReader(
        python, bool(options.python), context.pythons, context.index, cache(context.log)
    )
    if case.local or old or new:
        own = local_names(case, subject.project.loader, context, python)
        reader = replace(reader, parts=parts_of(folder, case.local), own=own)
    # A pipe cannot be read a second time.
    load_once = cache(partial(load_listing, parts=reader.parts if case.local else None))
    reader = replace(reader, load=load_once, folder=folder)
    if old and ends[1] is None and not (new := old.in_working_tree(reader.parts)):
        context.log("the working tree has no lock, so the bad end is an install today")

    def read(reader: BoundReader) -> list[Bound | None]:
        return list(map(reader.read, (old or ends[0], new or ends[1]), OPTIONS))

    good, bad = read(reader)
    for option, given, end in zip(OPTIONS, ends, (good, bad), strict=True):
        if (old or new) and not by_version and isinstance(end, AtVersion):
            raise UsageError(
                f"{option}: {given} is no version without --package, and {why_no_revision(folder)}"
            )
    pinned = [end for end in (bad, good) if isinstance(end, Pinned)]
    named = [pin for end in pinned for pin in packages(end.pins)]
    named += [package] if package and package != PYTHON else []
    matrix = subject.matrix(named)
    chosen = next((python_of(end) for end in pinned if end.chooses_python), None)
    default = chosen or (matrix.newest_python if matrix else python)
    if default != python and not options.python:
        good, bad = read(replace(reader, python=default))
    return *by_python_series(good, bad), matrix


def _project_folder(subject: Subject) -> Path:
    case, here = subject.case, subject.project.root.resolve()
    if case.local:
        return case.local[0].project.folder
    return case.checkout.root if case.checkout else find_project(here) or here


def _implies_a_package(subject: Subject) -> bool:
    """Whether two versions make a search with no --package."""
    case, asked = subject.case, subject.options.requirements
    if subject.matrix():
        return True
    if case.local or (case.invocation.command and not asked):
        return False
    return len({*map(name_of, (*asked, *case.dependencies))}) == 1
