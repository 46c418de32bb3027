"""The JSON that `pip list`, `uv pip list` and `conda list` print."""

from collections.abc import Iterator

from firstbad.config.formats import conda
from firstbad.config.formats.entries import Entry, Origin, Table


def entries(packages: list[Table], source: str) -> Iterator[Entry]:
    for package in packages:
        name, version = package["name"], package["version"]
        if "build_string" in package:
            yield conda.from_installed(name, version, package["build_string"], source)
        elif "editable_project_location" in package:
            yield Entry(source, name, origin=Origin.ELSEWHERE)
        else:
            yield Entry(source, name, f"=={version}")
