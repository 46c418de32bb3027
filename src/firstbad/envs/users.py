"""Reading one of the user's own environments, without importing any of its packages."""

import contextlib
import json
from pathlib import Path

from firstbad.config import values
from firstbad.config.offline_uv import offline_uv
from firstbad.errors import HarnessError
from firstbad.model.revisions import Pins
from firstbad.runner.system import tool_output
from firstbad.text import Log

_PRINT_PATH = "import sys; print(*sys.path[1:], sep='\\n')"


def python_in(path: Path) -> Path | None:
    """The interpreter, given itself or its environment's folder."""
    python = path / "bin/python" if path.is_dir() else path
    return python if python.name.startswith("python") and python.parent.name == "bin" else None


def installed_pins(python: Path, warn: Log) -> Pins:
    # uv would list one folder only, and miss what `pip install --user` has added.
    folders = tool_output(str(python), "-E", "-c", _PRINT_PATH, timeout=30).splitlines()
    if not folders:
        raise HarnessError(f"{python} is not a Python that runs; give another, or a file of pins")
    pins: Pins = {}
    for folder in (folder for folder in folders if any(Path(folder).glob("*.dist-info"))):
        with values.blaming(str(python)):
            listing = offline_uv("pip", "list", "--format=json", "-p", python, "--target", folder)
        for entry in json.loads(listing):
            if "editable_project_location" in entry:
                warn(f"{python}: left out {entry['name']}, which is an editable install")
                continue
            with contextlib.suppress(ValueError):
                pins.setdefault(
                    values.package_name(entry["name"]), values.version(entry["version"])
                )
    return pins
