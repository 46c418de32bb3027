"""Getting a case's local projects ready: their Python, their requirements and their lock."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata

from firstbad.config import markers, values
from firstbad.config.case import Case
from firstbad.config.case_loader import CaseLoader
from firstbad.config.local_project import LocalProject
from firstbad.config.pinfiles import read_requirements
from firstbad.envs.local_needs import LocalNeeds
from firstbad.envs.messages import Refusal
from firstbad.envs.planner import LocalRules
from firstbad.envs.pythons import PYTHON_SERIES
from firstbad.errors import UsageError
from firstbad.model.revisions import RUNNING_PYTHON
from firstbad.testing.context import Context
from firstbad.workloads.notebook import KERNEL


def python_for(case: Case, context: Context) -> str | None:
    """The one that its project asks for, if it has a project."""
    if not case.local:
        return None
    project = case.local[0].project
    if version := project.python_version:
        try:
            version = values.python_version(version.removeprefix("cpython").lstrip("-@"))
        except ValueError:
            context.log(f".python-version names {version}, which is no version, so it is not used")
        else:
            # A patch release that is not installed is not worth a download, or an error.
            return version if context.pythons.find(version) else ".".join(version.split(".")[:2])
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

    def read_metadata(project: LocalProject) -> metadata.Distribution:
        try:
            return context.builds.build(project, context.pythons.require(python).path).distribution
        except Refusal as refusal:
            raise UsageError(f"{project.folder} does not build: {refusal.summary}") from None

    needs = LocalNeeds(loader.project, read_metadata, context.log)
    ready = [_for_its_pythons(needs.add_to(case)) for case in cases]
    lock = next((case.local[0].project.lock_file for case in ready if case.local), None)
    locked = {}
    if lock:
        locked = read_requirements(
            lock, python=python, default_python=python, platform=None, warn=lambda _: None
        ).pins
    has_notebook = any(case.invocation.cells for case in cases)
    return ready, LocalRules(tuple(needs.names), locked, (KERNEL,) if has_notebook else ())


def _for_its_pythons(case: Case) -> Case:
    if not case.local or case.requires_python != "*":
        return case
    return replace(case, requires_python=case.local[0].project.requires_python)
