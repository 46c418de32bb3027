"""Getting a case's local projects ready: their Python, their requirements and their lock."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata

from firstbad.config import markers, values
from firstbad.config.case import Case
from firstbad.config.case_loader import CaseLoader
from firstbad.config.commits import File
from firstbad.config.local_project import LocalProject
from firstbad.config.locks import load_lock, parts_of, python_version
from firstbad.config.rebuild import all_pins
from firstbad.envs.local_needs import LocalNeeds
from firstbad.envs.messages import Refusal
from firstbad.envs.planner import LocalRules
from firstbad.envs.pythons import PYTHON_SERIES, Pythons
from firstbad.errors import UsageError
from firstbad.model.revisions import RUNNING_PYTHON, series
from firstbad.testing.context import Context
from firstbad.text import Log
from firstbad.workloads.notebook import KERNEL


def named_python(folder: File, pythons: Pythons, log: Log) -> str | None:
    """The one in a project's .python-version."""
    if not (text := python_version(folder)):
        return None
    try:
        version = values.python_version(text.removeprefix("cpython").lstrip("-@"))
    except ValueError:
        log(f".python-version names {text}, which is no version, so it is not used")
        return None
    # A patch release that is not installed is not worth a download, or an error.
    return version if pythons.find(version) else series(version)


def python_for(case: Case, context: Context) -> str | None:
    """The one that its project asks for, if it has a project."""
    if not case.local:
        return None
    project = case.local[0].project
    if version := named_python(project.folder, context.pythons, context.log):
        return version
    allowed = markers.allowed_pythons(project.requires_python, RUNNING_PYTHON)
    usable = [python for python in allowed if python in PYTHON_SERIES]
    if not usable:
        raise UsageError(
            f"{project.pyproject}: firstbad cannot run Python {project.requires_python}"
        )
    return next(filter(context.pythons.find, usable), usable[0])


def with_local_needs(
    cases: Sequence[Case], loader: CaseLoader, context: Context, python: str
) -> tuple[list[Case], LocalRules]:
    """The cases with all that their projects require, and what a planner must know of those."""
    needs = _needs(loader, context, python, context.log)
    ready = [_for_its_pythons(needs.add_to(case)) for case in cases]
    locked = {}
    if asked := [local for case in cases for local in case.local]:
        folder = asked[0].project.folder
        lock = load_lock(folder, parts_of(folder, asked))
        locked = all_pins(lock, python) if lock else {}
    has_notebook = any(case.invocation.cells for case in cases)
    return ready, LocalRules(tuple(needs.names), locked, (KERNEL,) if has_notebook else ())


def local_names(case: Case, loader: CaseLoader, context: Context, python: str) -> list[str]:
    """Of its projects, and of the other folders that those require."""
    needs = _needs(loader, context, python, lambda _: None)
    needs.add_to(case)
    return list(needs.names)


def _needs(loader: CaseLoader, context: Context, python: str, warn: Log) -> LocalNeeds:
    def read_metadata(project: LocalProject) -> metadata.Distribution:
        try:
            return context.builds.build(project, context.pythons.require(python)).distribution
        except Refusal as refusal:
            raise UsageError(f"{project.folder} does not build: {refusal.summary}") from None

    return LocalNeeds(loader.project, read_metadata, warn)


def _for_its_pythons(case: Case) -> Case:
    if not case.local or case.requires_python != "*":
        return case
    return replace(case, requires_python=case.local[0].project.requires_python)
