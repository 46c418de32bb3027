"""What an environment really holds, checked against each wheel's own list of its files."""

import base64
import csv
import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name


@dataclass
class Installed:
    version: str
    metadata: str
    size: int = 0
    sources: list[str] = field(default_factory=list)  # its intact Python files
    mismatches: list[tuple[str, object]] = field(default_factory=list)  # each with what was found


def read_installed(site_packages: Path) -> dict[str, Installed]:
    packages: dict[str, Installed] = {}
    records = {}
    for folder in site_packages.glob("*.dist-info"):
        distribution = metadata.Distribution.at(folder)
        name = canonicalize_name(folder.stem.rpartition("-")[0])
        # METADATA may be the very file that is damaged.
        text = distribution.read_text("METADATA") or ""
        packages[name] = Installed((distribution.version if text else "") or "", text)
        # Distribution.files would leave out the missing files, which are the ones that matter.
        lines = (distribution.read_text("RECORD") or "").splitlines()
        records[name] = [row for row in csv.reader(lines) if len(row) == 3]
    owners = Counter(path for rows in records.values() for path, _, _ in rows)
    for name, rows in records.items():
        if len(rows) <= 1:
            packages[name].mismatches.append(("RECORD", None))
        for path, checksum, size in rows:
            if owners[path] == 1:  # Where two wheels hold the same file, either may have won.
                _check_file(packages[name], site_packages, path, checksum, size)
    return packages


def _check_file(package: Installed, root: Path, path: str, checksum: str, size: str) -> None:
    """Python files are checked by hash. Others, which can be huge, only by size."""
    try:
        found_size = os.stat(f"{root}/{path}").st_size
    except OSError:
        package.mismatches.append((path, None))
        return
    package.size += found_size
    is_source = path.endswith(".py") and not path.startswith("..")
    if size.isdigit() and int(size) != found_size:
        package.mismatches.append((path, found_size))
    elif is_source and checksum.startswith("sha256=") and checksum != _checksum(root / path):
        package.mismatches.append((path, _checksum(root / path)))
    elif is_source:
        package.sources.append(path)


def _checksum(path: Path) -> str:
    raw = hashlib.sha256(path.read_bytes()).digest()
    return "sha256=" + base64.urlsafe_b64encode(raw).decode().rstrip("=")
