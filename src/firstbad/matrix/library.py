"""What a local library declares, whether pyproject.toml says it or only a build can."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageMetadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from firstbad.config import markers, values
from firstbad.config.case import Case
from firstbad.config.case_loader import CaseLoader
from firstbad.config.local_project import Local, LocalProject
from firstbad.envs.messages import Refusal
from firstbad.envs.planner import LocalRules
from firstbad.errors import UsageError
from firstbad.model.requirements import name_of
from firstbad.testing.context import Context
from firstbad.testing.local import python_for, with_local_needs


@dataclass(frozen=True)
class Library:
    project: LocalProject
    loader: CaseLoader
    context: Context

    @cached_property
    def requirements(self) -> list[str]:
        return self.needs(Local(self.project))[0]

    @property
    def name(self) -> str:
        if self.project.name or not self.project.is_package:
            return self.project.name or self.project.folder.name
        return self._built["Name"]

    @property
    def extras(self) -> list[str]:
        if (declared := self.project.declared) is not None:
            return list(filter(None, declared))
        return list(map(values.package_name, self._built.get_all("Provides-Extra") or ()))

    @property
    def requires_python(self) -> str:
        if self.project.requires_python != "*" or not self.project.is_package:
            return self.project.requires_python
        return next(iter(self._built.get_all("Requires-Python") or ()), "*")

    def needs(self, local: Local, *more: str) -> tuple[list[str], LocalRules]:
        """From an index, with these extras and groups, and with more as in the key `with`."""
        plain = tuple(text for text in more if not values.is_folder_or_file(text))
        case = Case("", "", dependencies=plain, local=(local,))
        case = self.loader.requiring(case, list(filter(values.is_folder_or_file, more)), "init")
        (case,), rules = with_local_needs([case], self.loader, self.context, self._python)
        return list(case.dependencies), rules

    @cached_property
    def _python(self) -> str:
        python = python_for(Case("", "", local=(Local(self.project),)), self.context)
        assert python
        return python

    @cached_property
    def _built(self) -> PackageMetadata:
        python = self.context.pythons.require(self._python)
        try:
            return self.context.builds.build(self.project, python).distribution.metadata
        except Refusal as refusal:
            raise UsageError(f"{self.project.folder} does not build: {refusal.summary}") from None


def own_requirements(
    projects: Iterable[LocalProject], loader: CaseLoader, context: Context, python: str
) -> list[str]:
    """What the projects require of every user: no extra, and no group."""
    case = Case("", "", local=tuple(map(Local, dict.fromkeys(projects))))
    (case,), _ = with_local_needs([case], loader, context, python)
    return list(case.dependencies)


def allowed_range(name: str, requirements: Iterable[str], python: str) -> SpecifierSet | None:
    """None if the package is not required on that Python, on this platform."""
    variables = markers.environment(python, None, frozenset())
    about = (Requirement(text) for text in requirements if name_of(text) == name)
    ranges = [str(r.specifier) for r in about if markers.holds(str(r.marker or ""), variables)]
    return SpecifierSet(",".join(ranges)) if ranges else None
