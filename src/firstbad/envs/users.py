"""Reading one of the user's own environments, without importing any of its packages."""

import contextlib
import json
from collections.abc import Container
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.config import values
from firstbad.config.offline_uv import offline_uv
from firstbad.errors import HarnessError
from firstbad.model.revisions import PYTHON, Pins
from firstbad.runner.system import tool_output
from firstbad.text import Log

_DESCRIBE = "import sys; print('%d.%d.%d' % sys.version_info[:3], *sys.path[1:], sep='\\n')"


def python_in(path: Path) -> Path | None:
    """The interpreter, given itself or its environment's folder."""
    python = path / "bin/python" if path.is_dir() else path
    return python if python.name.startswith("python") and python.parent.name == "bin" else None


def installed_pins(python: Path, warn: Log, own: Container[str] = ()) -> Pins:
    """Python itself, and every package. The user's `own` are expected to be editable."""
    # uv would list one folder only, and miss what `pip install --user` has added.
    version, *folders = tool_output(str(python), "-E", "-c", _DESCRIBE, timeout=30).split("\n")
    if not folders:
        raise HarnessError(f"{python} is not a Python that runs; give another, or a file of pins")
    pins = {PYTHON: version}
    for folder in (folder for folder in folders if any(Path(folder).glob("*.dist-info"))):
        with values.blaming(str(python)):
            listing = offline_uv("pip", "list", "--format=json", "-p", python, "--target", folder)
        for entry in json.loads(listing):
            if "editable_project_location" in entry:
                if canonicalize_name(entry["name"]) not in own:
                    warn(f"{python}: left out {entry['name']}, which is an editable install")
                continue
            with contextlib.suppress(ValueError):
                pins.setdefault(
                    values.package_name(entry["name"]), values.version(entry["version"])
                )
    return pins
