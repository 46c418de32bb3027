"""uv.lock. It covers every platform and Python at once, and only uv knows how to walk it."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from firstbad.config.formats.entries import Entry, Origin, Table, any_of, from_requirement
from firstbad.config.offline_uv import offline_uv
from firstbad.model.revisions import PYTHON


def entries(text: str, lock: Table, source: str) -> Iterator[Entry]:
    yield Entry(f"{source}: requires-python", PYTHON, lock.get("requires-python", ""))
    projects = [package for package in lock["package"] if _is_project(package)]
    for package in lock["package"]:
        if not (_is_project(package) or "registry" in package.get("source", ["registry"])):
            yield Entry(source, package["name"], origin=Origin.ELSEWHERE)
        elif not projects:  # A script's lock has no project for uv to start from.
            # PDM's lock has the same shape, with a plain marker.
            marker = package.get("marker") or any_of(package.get("resolution-markers", []))
            yield Entry(source, package["name"], f"=={package['version']}", marker)
    if projects:
        yield from _exported(text, projects, source)


def _exported(text: str, projects: list[Table], source: str) -> Iterator[Entry]:
    root = next((project for project in projects if "." in project["source"].values()), projects[0])
    groups = list(root.get("dev-dependencies", {}))
    choices = [("extra", extra) for extra in root.get("optional-dependencies", {})]
    choices += [("group", group) for group in groups if group != "dev"]
    pyproject = f"[project]\nname = {json.dumps(root['name'])}\nversion = '0'\n"
    pyproject += "[dependency-groups]\n" + "".join(f"{json.dumps(g)} = []\n" for g in groups)

    with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:
        Path(folder, "uv.lock").write_text(text, encoding="utf-8")
        Path(folder, "pyproject.toml").write_text(pyproject, encoding="utf-8")

        def export(*choice: str) -> list[Entry]:
            options = ["--frozen", "--all-packages", "--no-emit-workspace", "--no-hashes"]
            output = offline_uv("export", "--directory", folder, *options, *choice)
            return [
                from_requirement(pin, source) for pin in re.findall(r"(?m)^[\w.-]+==.*", output)
            ]

        yield from export()
        for kind, name in choices:  # One at a time, since they may conflict with each other.
            for entry in export("--no-default-groups", f"--{kind}={name}"):
                yield replace(entry, optional_in=f"the {kind} {name!r}")


def _is_project(package: Table) -> bool:
    return not {"editable", "virtual"}.isdisjoint(package.get("source", {}))
