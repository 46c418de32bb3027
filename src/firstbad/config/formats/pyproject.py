"""pyproject.toml: the standard tables, and what uv, Poetry and setuptools add to them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from firstbad.config.commits import File
from firstbad.config.formats import lines, poetry
from firstbad.config.formats.entries import Entry, Origin, Role, Table, from_requirement
from firstbad.model.revisions import PYTHON


def entries(document: Table, path: File, source: str) -> Iterator[Entry]:
    project, tool = document.get("project", {}), document.get("tool", {})
    sources = tool.get("uv", {}).get("sources", {})
    elsewhere = {canonicalize_name(name) for name in sources if not _is_index(sources[name])}
    own_name = canonicalize_name(project.get("name", ""))

    yield Entry(f"{source}: requires-python", PYTHON, project.get("requires-python", ""))
    for entry in _declared(document, source):
        if entry.name in elsewhere:
            yield replace(entry, origin=Origin.ELSEWHERE)
        elif entry.unreadable or entry.name != own_name:
            yield entry
    yield from poetry.entries(document, source)
    files = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    for file in [files] if isinstance(files, str) else files:
        yield from lines.included(file, (path,), f"{source}: tool.setuptools.dynamic")


def _declared(document: Table, source: str) -> Iterator[Entry]:
    def read(
        texts: Iterable[str], key: str, optional_in: str = "", role: Role = Role.REQUIREMENT
    ) -> Iterator[Entry]:
        if not isinstance(texts, list | tuple):
            raise ValueError(f"{key}: expected a list of requirements")
        for text in texts:
            entry = from_requirement(text, f"{source}: {key}")
            yield replace(entry, optional_in=optional_in, role=role)

    project, uv = document.get("project", {}), document.get("tool", {}).get("uv", {})
    yield from read(project.get("dependencies", []), "project.dependencies")
    for extra, texts in project.get("optional-dependencies", {}).items():
        yield from read(texts, f"project.optional-dependencies.{extra}", f"the extra {extra!r}")

    groups, defaults = document.get("dependency-groups", {}), uv.get("default-groups", ["dev"])
    for group in groups:
        optional_in = "" if defaults == "all" or group in defaults else f"the group {group!r}"
        yield from read(_group(groups, group), f"dependency-groups.{group}", optional_in)

    for key, role in (
        ("dev-dependencies", Role.REQUIREMENT),
        ("constraint-dependencies", Role.CONSTRAINT),
        ("override-dependencies", Role.OVERRIDE),
    ):
        yield from read(uv.get(key, []), f"tool.uv.{key}", role=role)


def _group(groups: Table, name: str) -> tuple[str, ...]:
    try:
        return resolve_dependency_groups(groups, name)
    except ExceptionGroup as errors:
        raise ValueError(f"dependency-groups.{name}: {errors.exceptions[0]}") from None


def _is_index(source: Table | list[Table]) -> bool:
    return any("index" in choice for choice in (source if isinstance(source, list) else [source]))
