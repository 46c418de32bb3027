"""A lock file as lines of requirements."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from packaging.markers import Environment
from packaging.pylock import Pylock, PylockSelectError, PylockValidationError
from packaging.utils import canonicalize_name

from firstbad.config.offline_uv import offline_uv

Table = dict[str, Any]


def requirements(text: str, lock: Table, markers: Environment) -> list[str]:
    """Raises ValueError if the file is not a lock that can be read."""
    try:
        if "packages" in lock:
            return _from_pylock(lock, markers)
        if any(_is_project(entry) for entry in lock["package"]):
            return _from_uv_lock(text, lock)
        return [_line(entry) for entry in lock["package"]]
    except (KeyError, TypeError, AttributeError):
        raise ValueError("expected a pylock.toml or a uv.lock") from None
    except (PylockSelectError, PylockValidationError) as error:
        raise ValueError(f"cannot use this lock file: {error}") from None


def _from_pylock(lock: Table, markers: Environment) -> list[str]:
    # Only versions are wanted, so the files and Pythons that the lock lists must not rule any out.
    entries = []
    for entry in lock["packages"]:
        bare: Table = {"name": canonicalize_name(entry["name"])}
        if _is_release(entry):
            sdist = f"{bare['name']}-{entry['version']}.tar.gz"
            source = {"version": entry["version"], "sdist": {"path": sdist, "hashes": {"md5": ""}}}
        else:
            source = {"directory": {"path": "."}}
        entries.append(bare | source | {key: entry[key] for key in entry.keys() & {"marker"}})
    groups = {"default-groups": lock.get("default-groups", [])}
    pylock = Pylock.from_dict(
        {"lock-version": "1.0", "created-by": "", "packages": entries} | groups
    )
    return [
        f"{package.name}=={package.version}" if package.version else f"{package.name} @ file:."
        for package, _ in pylock.select(environment=markers)
    ]


def _from_uv_lock(text: str, lock: Table) -> list[str]:
    """uv.lock covers every platform and Python at once, and only uv knows how to walk it."""
    projects = [entry for entry in lock["package"] if _is_project(entry)]
    root = next((entry for entry in projects if "." in entry["source"].values()), projects[0])
    pyproject = f"[project]\nname = {json.dumps(root['name'])}\nversion = '0'\n"
    if "dev" in root.get("dev-dependencies", {}):
        pyproject += "[dependency-groups]\ndev = []\n"
    with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:
        Path(folder, "uv.lock").write_text(text, encoding="utf-8")
        Path(folder, "pyproject.toml").write_text(pyproject, encoding="utf-8")
        options = ["--frozen", "--all-packages", "--no-emit-workspace", "--no-hashes"]
        exported = offline_uv("export", "--directory", folder, *options)
    local = [_line(e) for e in lock["package"] if not (_is_release(e) or _is_project(e))]
    return [*re.findall(r"(?m)^[\w.-]+==.*", exported), *local]


def _is_project(entry: Table) -> bool:
    return not {"editable", "virtual"}.isdisjoint(entry.get("source", {}))


def _is_release(entry: Table) -> bool:
    is_local = not {"vcs", "directory", "archive"}.isdisjoint(entry)
    return not is_local and "registry" in entry.get("source", ["registry"])


def _line(entry: Table) -> str:
    if not _is_release(entry):
        return f"{entry['name']} @ file:."
    markers = " or ".join(f"({marker})" for marker in entry.get("resolution-markers", []))
    return f"{entry['name']}=={entry['version']}" + (f"; {markers}" if markers else "")
