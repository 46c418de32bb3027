"""Pipfile and Pipfile.lock."""

from collections.abc import Iterator

from packaging.markers import default_environment

from firstbad.config.formats.entries import Entry, Origin, Parts, Table, all_of
from firstbad.model.revisions import PYTHON

_SETTINGS = ("_meta", "source", "requires", "scripts", "pipenv")
_INSTALLED = ("default", "packages")
_FOR_TESTS = ("develop", "dev-packages")
_ADDRESSES = ("git", "hg", "svn", "bzr", "path", "file")


def entries(document: Table, source: str, parts: Parts | None) -> Iterator[Entry]:
    requires = document.get("_meta", document).get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        yield Entry(f"{source}: requires", PYTHON, f"=={python}")
    for category in (key for key in document if key not in _SETTINGS):
        is_asked_for = parts and (category in _FOR_TESTS or parts.has(category))
        is_installed = category in _INSTALLED or is_asked_for
        for name, given in document[category].items():
            package = given if isinstance(given, dict) else {"version": given}
            markers = [f"{key} {package[key]}" for key in default_environment() if key in package]
            address = " ".join(package[key] for key in _ADDRESSES if key in package)
            yield Entry(
                f"{source}: {category}",
                name,
                "" if package.get("version") == "*" else package.get("version", ""),
                all_of([package.get("markers", ""), *markers]),
                Origin.ELSEWHERE if address else Origin.INDEX,
                optional_in="" if is_installed else f"the category {category!r}",
                text=address and f"{address} {package.get('ref', '')}",
            )
