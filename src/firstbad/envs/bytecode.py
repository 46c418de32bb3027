"""Compile a wheel's modules once for all the environments that hold it.

Only what cases import is ever compiled. It is kept in zip files, whose checksums expose damage.
"""

import contextlib
import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from importlib.util import source_from_cache
from pathlib import Path

# Python checks bytecode against its source's time, so every copy of a source gets the same one.
SOURCE_TIME = 1_000_000_000


class Bytecode:
    """The exchange between one environment and the cache."""

    def __init__(self, site_packages: Path) -> None:
        self._site_packages = site_packages
        self._stores: dict[str, Path] = {}  # for each source file, its wheel's folder in the cache
        self._seen: set[Path] = set()

    def add_wheel(self, store: Path, sources: Iterable[str]) -> None:
        for source in sources:
            path = f"{self._site_packages}/{source}"
            os.utime(path, (SOURCE_TIME, SOURCE_TIME))
            self._stores[path] = store

    def borrow(self) -> bool:
        """Copy in what other environments have compiled. Says whether there was any."""
        archives = {path for store in set(self._stores.values()) for path in store.glob("*.zip")}
        new = archives - self._seen
        self._seen |= new
        for path in new:
            for name, content in _read(path).items():
                compiled = self._site_packages / name
                compiled.parent.mkdir(parents=True, exist_ok=True)
                compiled.write_bytes(content)
        return bool(new)

    def share(self, compiled: Iterable[str]) -> None:
        by_store = defaultdict(list)
        for path in compiled:
            with contextlib.suppress(ValueError, KeyError):  # It is not a wheel's own module.
                by_store[self._stores[source_from_cache(path)]].append(path)
        for store, paths in by_store.items():
            with contextlib.suppress(OSError):  # The cache may be cleared at any moment.
                self._write(store, paths)

    def _write(self, store: Path, paths: list[str]) -> None:
        store.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=store)
        with open(handle, "wb") as file, zipfile.ZipFile(file, "w") as archive:
            for path in paths:
                archive.write(path, os.path.relpath(path, self._site_packages))
        self._seen.add(Path(draft).rename(f"{draft}.zip"))


def _read(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        path.unlink(missing_ok=True)
        return {}
