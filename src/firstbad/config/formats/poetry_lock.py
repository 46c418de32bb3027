"""poetry.lock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.config.commits import File, text_of
from firstbad.config.formats import poetry, pyproject
from firstbad.config.formats.constraints import from_constraint
from firstbad.config.formats.entries import Entry, Origin, Parts, Table, any_of
from firstbad.config.tables import parse_toml
from firstbad.model.revisions import PYTHON


def entries(lock: Table, path: File, source: str, parts: Parts | None) -> Iterator[Entry]:
    pythons = lock.get("metadata", {}).get("python-versions", "*")
    yield from_constraint(PYTHON, pythons, f"{source}: python-versions")
    packages, beside = lock["package"], path.parent / "pyproject.toml"
    has_markers = any("groups" in package or "markers" in package for package in packages)
    project = {}
    if not has_markers and path.name == "poetry.lock" and beside.is_file():
        project = parse_toml(text_of(beside), str(beside))
    markers = [_marker(package, parts) for package in packages]
    if not has_markers:
        markers = list(_inferred_markers(packages, pyproject.entries(project, beside, str(beside))))
    unused = _unused(packages, project, parts) if parts else []
    for package, marker in zip(packages, markers, strict=True):
        entry = Entry(source, package["name"], f"=={package['version']}", marker)
        # "legacy" is Poetry's word for any index but PyPI.
        if package.get("source", {}).get("type", "legacy") != "legacy":
            entry = replace(entry, origin=Origin.ELSEWHERE, text=str(package["source"]))
        yield replace(entry, optional_in="another group") if package in unused else entry


def _marker(package: Table, parts: Parts | None) -> str:
    markers = package.get("markers", "")
    if isinstance(markers, dict):
        groups = package.get("groups", markers)
        return any_of(markers.get(group, "") for group in _chosen(groups, parts) or groups)
    return str(markers)


def _chosen(groups: Iterable[str], parts: Parts | None) -> list[str]:
    return [g for g in groups if not parts or g == "main" or canonicalize_name(g) in parts.groups]


def _unused(packages: list[Table], project: Table, parts: Parts) -> list[Table]:
    """Before Poetry 2, only the project said which group or extra a package is for."""
    needed = _named_by(project.get("tool", {}).get("poetry", {}), parts)
    if not needed:
        return [p for p in packages if not _chosen(p.get("groups", ["main"]), parts)]
    requires = defaultdict[str, list[str]](list)
    for package in packages:
        requires[canonicalize_name(package["name"])] += package.get("dependencies", {})
    for name in needed:  # It grows on the way.
        needed += map(canonicalize_name, requires.pop(name, []))
    return [package for package in packages if canonicalize_name(package["name"]) not in needed]


def _named_by(table: Table, parts: Parts) -> list[str]:
    groups = {name: group.get("dependencies", {}) for name, group in table.get("group", {}).items()}
    groups["dev"] = table.get("dev-dependencies", {}) | groups.get("dev", {})
    own = poetry.dependencies(table.get("dependencies", {}), "")
    names = [entry.name for entry in own if not entry.optional_in]
    names += [name for group in _chosen(groups, parts) for name in groups[group]]
    for extra, listed in table.get("extras", {}).items():
        names += listed if canonicalize_name(extra) in parts.extras else []
    return list(map(canonicalize_name, names))


def _inferred_markers(packages: list[Table], declared: Iterable[Entry]) -> Iterator[str]:
    """Before Poetry 2, a marker was written only where one package asks for another."""
    direct = list(declared)
    indirect = defaultdict(list)
    for package in packages:
        for entry in poetry.dependencies(package.get("dependencies", {}), ""):
            indirect[entry.name].append(entry)
    copies = Counter(package["name"] for package in packages)

    for package in packages:
        name = canonicalize_name(package["name"])
        askers = [entry for entry in direct if entry.name == name]
        # Where the project itself chooses between two versions, only its choice tells them apart.
        if not askers or copies[package["name"]] == 1:
            askers += indirect[name]
        yield any_of(
            entry.marker
            for entry in askers
            if SpecifierSet(entry.condition).contains(package["version"], prereleases=True)
        )
