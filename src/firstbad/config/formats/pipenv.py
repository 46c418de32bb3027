"""Pipfile and Pipfile.lock."""

from collections.abc import Iterator

from packaging.markers import default_environment

from firstbad.config.formats.entries import Entry, Origin, Table, all_of
from firstbad.model.revisions import PYTHON

_SETTINGS = ("_meta", "source", "requires", "scripts", "pipenv")
_INSTALLED = ("default", "packages")


def entries(document: Table, source: str) -> Iterator[Entry]:
    requires = document.get("_meta", document).get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        yield Entry(f"{source}: requires", PYTHON, f"=={python}")
    for category in (key for key in document if key not in _SETTINGS):
        for name, given in document[category].items():
            package = given if isinstance(given, dict) else {"version": given}
            markers = [f"{key} {package[key]}" for key in default_environment() if key in package]
            is_release = {"git", "hg", "svn", "bzr", "path", "file"}.isdisjoint(package)
            yield Entry(
                f"{source}: {category}",
                name,
                "" if package.get("version") == "*" else package.get("version", ""),
                all_of([package.get("markers", ""), *markers]),
                Origin.INDEX if is_release else Origin.ELSEWHERE,
                optional_in="" if category in _INSTALLED else f"the category {category!r}",
            )
