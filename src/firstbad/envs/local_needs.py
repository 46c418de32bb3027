"""What a case's local projects need from an index."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from firstbad.config.case import Case
from firstbad.config.local_project import Local, LocalProject
from firstbad.errors import UsageError, did_you_mean
from firstbad.text import Log

_EXTRA = re.compile(r"""extra == ["']([^"']+)["']""")
_TRUE, _FALSE = 'python_version >= "0"', 'python_version < "0"'


@dataclass
class LocalNeeds:
    """Follows each project's extras and groups, and the other local projects that it requires."""

    open_project: Callable[[Path], LocalProject]
    read_metadata: Callable[[LocalProject], metadata.Distribution]  # It takes a build.
    warn: Log
    names: dict[str, LocalProject] = field(default_factory=dict)  # None of these is on an index.

    def add_to(self, case: Case) -> Case:
        if not case.local:
            return case
        self.names |= {self._name(local.project): local.project for local in case.local}
        waiting, texts = list(case.local), list(case.dependencies)
        seen: dict[Local, None] = {}
        while waiting:
            local = waiting.pop(0)
            if local not in seen:
                seen[local] = None
                for needed in self._needs(local):
                    waiting += [needed] if isinstance(needed, Local) else []
                    texts += [needed] if isinstance(needed, str) else []
        texts = [
            text for text in texts if canonicalize_name(Requirement(text).name) not in self.names
        ]
        return replace(
            case,
            local=tuple(Local(project) for project in dict.fromkeys(each.project for each in seen)),
            dependencies=tuple(dict.fromkeys(texts)),
        )

    def _needs(self, local: Local) -> Iterator[str | Local]:
        project = local.project
        declared = self._declared(project)
        texts = [text for group in local.groups for text in project.group(group)]
        for extra in ("", *local.extras):
            if extra not in declared:
                known = list(filter(None, declared))
                hint = did_you_mean(extra, known) if known else "it has none"
                raise UsageError(f"{self._name(project)} has no extra {extra!r}; {hint}")
            texts += declared[extra]
        for text in texts:
            try:
                requirement = Requirement(text)
            except (InvalidRequirement, TypeError):
                raise UsageError(f"{project.pyproject}: {text!r} is not a requirement") from None
            requirement.name = canonicalize_name(requirement.name)
            yield from self._locate(requirement, project)

    def _locate(self, requirement: Requirement, user: LocalProject) -> Iterator[str | Local]:
        name, url = requirement.name, requirement.url
        source = url or user.source_of(name)
        if url and url.startswith("file:"):
            source = Path(url2pathname(urlparse(url).path))
        if name not in self.names and isinstance(source, Path) and source.is_dir():
            self.names[name] = self.open_project(source.resolve())
        if name in self.names:
            yield Local(self.names[name], tuple(sorted(map(canonicalize_name, requirement.extras))))
        elif source:
            self.warn(f"left out {name}, which is neither a release on an index nor a folder")
        else:
            yield str(requirement)

    def _name(self, project: LocalProject) -> str:
        if project.name or not project.is_package:
            return project.name or "unnamed-local-project"
        return canonicalize_name(self.read_metadata(project).name)

    def _declared(self, project: LocalProject) -> dict[str, list[str]]:
        if (declared := project.declared) is not None:
            return declared
        built = self.read_metadata(project)
        extras = map(canonicalize_name, built.metadata.get_all("Provides-Extra") or ())
        texts = [str(Requirement(text)) for text in built.requires or ()]
        return {extra: list(_of_extra(texts, extra)) for extra in ("", *extras)}


def _of_extra(texts: list[str], extra: str) -> Iterator[str]:
    """A wheel's metadata says in a marker which extra a requirement belongs to."""

    def settle(found: re.Match[str]) -> str:
        return _TRUE if canonicalize_name(found[1]) == extra else _FALSE

    for text in texts:
        extras = [str(canonicalize_name(name)) for name in _EXTRA.findall(text)]
        if extra in (extras or [""]):
            yield _EXTRA.sub(settle, text).removesuffix(f" and {_TRUE}").removesuffix(f"; {_TRUE}")
