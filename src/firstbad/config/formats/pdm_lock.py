"""pdm.lock."""

from collections.abc import Iterator
from dataclasses import replace

from firstbad.config.formats.entries import Entry, Origin, Parts, Table
from firstbad.model.revisions import PYTHON

_ADDRESSES = ("git", "hg", "svn", "bzr", "revision", "path", "url")


def entries(lock: Table, source: str, parts: Parts | None) -> Iterator[Entry]:
    targets = lock["metadata"].get("targets", [])
    if len(targets) == 1:
        yield Entry(f"{source}: targets", PYTHON, targets[0].get("requires_python", ""))
    for package in lock["package"]:
        entry = Entry(source, package["name"], marker=package.get("marker", ""))
        if address := " ".join(package[key] for key in _ADDRESSES if key in package):
            entry = replace(entry, origin=Origin.ELSEWHERE, text=address)
        else:
            entry = replace(entry, condition=f"=={package['version']}")
        # To PDM, an extra is one more group.
        groups = package.get("groups", ["default"])
        if parts and "default" not in groups and not any(map(parts.has, groups)):
            entry = replace(entry, optional_in=f"the group {groups[0]!r}")
        yield entry
