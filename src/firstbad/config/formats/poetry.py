"""Poetry's tables in pyproject.toml."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from poetry.core.constraints.version import parse_constraint
from poetry.core.factory import Factory
from poetry.core.packages.dependency import Dependency
from poetry.core.packages.utils.utils import create_nested_marker

from firstbad.config.formats.constraints import from_constraint
from firstbad.config.formats.entries import Entry, Origin, Role, Table, all_of
from firstbad.config.values import blaming


def entries(document: Table, source: str) -> Iterator[Entry]:
    poetry = document.get("tool", {}).get("poetry", {})
    # Beside the standard table, Poetry's own only adds detail to what is listed there.
    role = Role.CONSTRAINT if document.get("project", {}).get("dependencies") else Role.REQUIREMENT
    for entry in dependencies(poetry.get("dependencies", {}), f"{source}: tool.poetry"):
        yield replace(entry, role=role)
    yield from dependencies(poetry.get("dev-dependencies", {}), f"{source}: tool.poetry")
    for name, group in poetry.get("group", {}).items():
        where = f"{source}: tool.poetry.group.{name}"
        for entry in dependencies(group.get("dependencies", {}), where):
            is_optional = group.get("optional")
            yield replace(entry, optional_in=f"the group {name!r}") if is_optional else entry


def dependencies(table: Table, where: str) -> Iterator[Entry]:
    for name, given in table.items():
        for choice in given if isinstance(given, list) else [given]:
            dependency = choice if isinstance(choice, dict) else {"version": choice}
            is_release = {"git", "path", "url", "file"}.isdisjoint(dependency)
            yield replace(
                from_constraint(name, dependency.get("version", "*"), where),
                marker=_marker(dependency),
                origin=Origin.INDEX if is_release else Origin.ELSEWHERE,
                optional_in="an extra" if dependency.get("optional") else "",
            )


def declared(document: Table, folder: Path) -> dict[str, list[str]]:
    """The requirements of each extra, with the project's own under ""."""
    poetry = document["tool"]["poetry"]
    listed = _parsed(poetry["dependencies"], folder)
    found = {"": [each.to_pep_508() for each in listed if not each.is_optional()]}
    for extra, names in poetry.get("extras", {}).items():
        wanted = set(map(canonicalize_name, names))
        found[canonicalize_name(extra)] = [d.to_pep_508() for d in listed if d.name in wanted]
    return found


def in_group(document: Table, group: str, folder: Path) -> list[str]:
    poetry = document["tool"]["poetry"]
    groups = {canonicalize_name(name): table for name, table in poetry.get("group", {}).items()}
    table = groups.get(canonicalize_name(group), {}).get("dependencies", {})
    older = poetry.get("dev-dependencies", {}) if group == "dev" else {}
    return [each.to_pep_508() for each in _parsed(older | table, folder)]


def _parsed(table: Table, folder: Path) -> list[Dependency]:
    with blaming(f"{folder / 'pyproject.toml'}: tool.poetry"):
        return [
            Factory.create_dependency(name, choice, root_dir=folder)
            for name, given in table.items()
            for choice in (given if isinstance(given, list) else [given])
            if name != "python"
        ]


def _marker(dependency: Table) -> str:
    markers = [dependency.get("markers", "")]
    if "python" in dependency:
        pythons = parse_constraint(dependency["python"])
        markers.append(create_nested_marker("python_version", pythons))
    if "platform" in dependency:
        markers.append(f"sys_platform == {dependency['platform']!r}")
    return all_of(markers)
