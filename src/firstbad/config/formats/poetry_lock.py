"""poetry.lock."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.config.formats import poetry, pyproject
from firstbad.config.formats.constraints import from_constraint
from firstbad.config.formats.entries import Entry, Origin, Table, any_of
from firstbad.config.tables import parse_toml
from firstbad.files import read_text
from firstbad.model.revisions import PYTHON


def entries(lock: Table, path: Path, source: str) -> Iterator[Entry]:
    pythons = lock.get("metadata", {}).get("python-versions", "*")
    yield from_constraint(PYTHON, pythons, f"{source}: python-versions")
    packages = lock["package"]
    has_markers = any("groups" in package or "markers" in package for package in packages)
    markers = map(_marker, packages) if has_markers else _inferred_markers(packages, path)
    for package, marker in zip(packages, markers, strict=True):
        entry = Entry(source, package["name"], f"=={package['version']}", marker)
        # "legacy" is Poetry's word for any index but PyPI.
        is_release = package.get("source", {}).get("type", "legacy") == "legacy"
        yield entry if is_release else replace(entry, origin=Origin.ELSEWHERE)


def _marker(package: Table) -> str:
    markers = package.get("markers", "")
    if isinstance(markers, dict):
        return any_of(markers.get(group, "") for group in package.get("groups", markers))
    return str(markers)


def _inferred_markers(packages: list[Table], path: Path) -> Iterator[str]:
    """Before Poetry 2, a marker was written only where one package asks for another."""
    beside = path.with_name("pyproject.toml")
    direct = []
    if path.name == "poetry.lock" and beside.is_file():
        direct = list(pyproject.entries(parse_toml(read_text(beside), beside), beside, str(beside)))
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
