"""Releases by package, remembered so that a rerun needs no network."""

import threading
from pathlib import Path

from pydantic import TypeAdapter

from firstbad.files import seal, unseal, write_atomically
from firstbad.model.revisions import order
from firstbad.sources.releases import Release
from firstbad.sources.settings import Sources

_RELEASES = TypeAdapter(list[Release])


class Index:
    def __init__(self, sources: Sources, folder: Path) -> None:
        self.sources = sources
        self._folder = folder / sources.fingerprint
        self._lock = threading.Lock()
        self._known: dict[str, list[Release]] = {}
        self._fetched: set[str] = set()

    def releases(self, name: str, *, fresh: bool = True) -> list[Release]:
        """In version order; empty if there is no such package. A fresh list is fetched once."""
        path = self._folder / f"{name}.json"
        with self._lock:
            if name not in self._known and not fresh:
                try:
                    self._known[name] = _RELEASES.validate_json(unseal(path.read_bytes()))
                except (OSError, ValueError):
                    fresh = True
            if fresh and name not in self._fetched:
                from firstbad.sources.remote import list_releases

                self._known[name] = list_releases(self.sources, name)
                self._fetched.add(name)
                write_atomically(path, seal(_RELEASES.dump_json(self._known[name]).decode()))
            return self._known[name]

    def find(self, name: str, version: str) -> Release | None:
        for fresh in (False, True):
            for release in self.releases(name, fresh=fresh):
                if order(release.version) == order(version):
                    return release
        return None
