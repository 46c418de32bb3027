"""uv.lock. It covers every platform and Python at once, and only uv knows how to walk it."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.config.formats.entries import Entry, Origin, Parts, Table, any_of, from_requirement
from firstbad.config.offline_uv import offline_uv
from firstbad.model.revisions import PYTHON


def entries(text: str, lock: Table, source: str, parts: Parts | None) -> Iterator[Entry]:
    yield Entry(f"{source}: requires-python", PYTHON, lock.get("requires-python", ""))
    projects = [package for package in lock["package"] if _is_project(package)]
    for package in lock["package"]:
        if not (_is_project(package) or "registry" in package.get("source", ["registry"])):
            # With `parts`, the export shows which of those with an address are needed.
            is_exported = parts and projects and {"git", "url"} & {*package["source"]}
            if not is_exported:
                address = str(package["source"])
                yield Entry(source, package["name"], origin=Origin.ELSEWHERE, text=address)
        elif not projects:  # A script's lock has no project for uv to start from.
            marker = package.get("marker") or any_of(package.get("resolution-markers", []))
            yield Entry(source, package["name"], f"=={package['version']}", marker)
    if projects:
        with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:
            Path(folder, "uv.lock").write_text(text, encoding="utf-8")
            yield from _exported(_root(lock, projects, parts), Path(folder), source, parts)


@dataclass(frozen=True)
class _Root:
    """The project that the export starts from."""

    name: str | None  # None for a workspace whose top is no project
    extras: list[str]
    groups: list[str]

    @property
    def pyproject(self) -> str:
        head = "[tool.uv.workspace]\n"
        if self.name:
            head = f"[project]\nname = {json.dumps(self.name)}\nversion = '0'\n"
        groups = "".join(f"{json.dumps(group)} = []\n" for group in self.groups)
        return f"{head}[dependency-groups]\n{groups}"

    def choices(self) -> Iterable[tuple[str, str]]:
        return [("extra", e) for e in self.extras] + [("group", g) for g in self.groups]


def _root(lock: Table, projects: list[Table], parts: Parts | None) -> _Root:
    named = [project for project in projects if parts and project["name"] == parts.project]
    at_top = [project for project in projects if "." in project["source"].values()]
    if parts and not (named or at_top):
        return _Root(None, [], list(lock.get("manifest", {}).get("dependency-groups", {})))
    root = [*named, *at_top, *projects][0]
    extras, groups = (root.get(key, {}) for key in ("optional-dependencies", "dev-dependencies"))
    return _Root(root["name"], list(extras), list(groups))


def _exported(root: _Root, folder: Path, source: str, parts: Parts | None) -> Iterator[Entry]:
    (folder / "pyproject.toml").write_text(root.pyproject, encoding="utf-8")
    line = r"(?m)^[\w.-]+(?:==| @ ).*" if parts else r"(?m)^[\w.-]+==.*"

    def export(*choice: str, optional_in: str = "") -> list[Entry]:
        options = ["--frozen", "--no-emit-workspace", "--no-hashes", *choice]
        output = offline_uv("export", "--directory", folder, *options)
        found = (from_requirement(pin, source) for pin in re.findall(line, output))
        return [replace(entry, optional_in=optional_in) for entry in found]

    if parts:
        asked = {"extra": parts.extras, "group": parts.groups}
        chosen = [
            f"--{k}={name}" for k, name in root.choices() if canonicalize_name(name) in asked[k]
        ]
        whose = f"--package={root.name}" if root.name else "--all-packages"
        yield from export(whose, "--no-default-groups", *chosen)
    yield from export("--all-packages", optional_in="the rest of the lock" if parts else "")
    for kind, name in root.choices():  # One at a time, since they may conflict with each other.
        if (kind, name) != ("group", "dev"):
            choice = ("--all-packages", "--no-default-groups", f"--{kind}={name}")
            yield from export(*choice, optional_in=f"the {kind} {name!r}")


def _is_project(package: Table) -> bool:
    return not {"editable", "virtual"}.isdisjoint(package.get("source", {}))
