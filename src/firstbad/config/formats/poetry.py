"""Poetry's tables in pyproject.toml."""

from collections.abc import Iterator
from dataclasses import replace

from poetry.core.constraints.version import parse_constraint
from poetry.core.packages.utils.utils import create_nested_marker

from firstbad.config.formats.constraints import from_constraint
from firstbad.config.formats.entries import Entry, Origin, Role, Table, all_of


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


def _marker(dependency: Table) -> str:
    markers = [dependency.get("markers", "")]
    if "python" in dependency:
        pythons = parse_constraint(dependency["python"])
        markers.append(create_nested_marker("python_version", pythons))
    if "platform" in dependency:
        markers.append(f"sys_platform == {dependency['platform']!r}")
    return all_of(markers)
