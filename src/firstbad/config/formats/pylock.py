"""pylock.toml."""

from firstbad.config.formats.entries import Entry, Listing, Origin, Table
from firstbad.model.revisions import PYTHON


def listing(lock: Table, source: str) -> Listing:
    # packaging.pylock chooses files, so it would refuse a lock that has no wheel for this machine.
    entries = [Entry(f"{source}: requires-python", PYTHON, lock.get("requires-python", ""))]
    for package in lock["packages"]:
        name, marker = package["name"], package.get("marker", "")
        if {"vcs", "directory", "archive"}.isdisjoint(package):
            entries.append(Entry(source, name, f"=={package['version']}", marker))
        else:
            address = str(package.get("vcs") or package.get("directory") or package.get("archive"))
            entries.append(Entry(source, name, "", marker, Origin.ELSEWHERE, text=address))
    return Listing(source, entries, frozenset(lock.get("default-groups", ())))
