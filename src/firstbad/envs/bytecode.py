"""Compile a wheel's modules once for all the environments that hold it.

Only what cases import is ever compiled; it is then hard-linked into later environments. Python
checks each file against its source's size and time, so a stale one is recompiled, never used.
"""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path


def borrow(store: Path, site_packages: Path) -> None:
    for folder, _, names in os.walk(store):
        home = f"{site_packages}{folder.removeprefix(str(store))}"
        if names and os.path.isdir(os.path.dirname(home)):
            with contextlib.suppress(OSError):
                os.makedirs(home, exist_ok=True)
            for name in names:
                with contextlib.suppress(OSError):
                    os.link(f"{folder}/{name}", f"{home}/{name}")


def share(store: Path, site_packages: Path, sources: Iterable[str]) -> None:
    """Keep the bytecode of the given source files, which are relative to site-packages."""
    modules = {source.removesuffix(".py") for source in sources}
    for package in {os.path.dirname(module) for module in modules}:
        folder = os.path.join(package, "__pycache__")
        with contextlib.suppress(OSError), os.scandir(f"{site_packages}/{folder}") as entries:
            new = [
                entry
                for entry in entries
                if entry.name.endswith(".pyc")
                and os.path.join(package, entry.name.partition(".")[0]) in modules
                and entry.stat().st_nlink == 1
            ]
            if new:
                os.makedirs(f"{store}/{folder}", exist_ok=True)
            for entry in new:
                kept = f"{store}/{folder}/{entry.name}"
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(kept)
                os.link(entry.path, kept)
