"""Every run that this machine has made, under a key for all that could have affected it."""

import contextlib
import threading
from collections import Counter
from pathlib import Path

from firstbad.files import seal, unseal
from firstbad.model.runs import Run


class RunCache:
    def __init__(self, folder: Path, *, reuse: bool) -> None:
        self._folder, self._reuse = folder, reuse
        self.added: Counter[str] = Counter()  # by this command
        self._lock = threading.Lock()

    def recall(self, key: str) -> list[Run]:
        runs = []
        with contextlib.suppress(FileNotFoundError):
            if self._reuse or key in self.added:
                for line in self._path(key).read_bytes().split(b"\n"):
                    with contextlib.suppress(ValueError):  # damaged, or cut short by a kill
                        runs.append(Run.model_validate_json(unseal(line)))
        return runs

    def add(self, key: str, run: Run) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            replaces = not self._reuse and key not in self.added
            with self._path(key).open("wb" if replaces else "ab") as file:
                file.write(b"\n" + seal(run.model_dump_json()).encode())
            self.added[key] += 1

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.jsonl"


class NoRunCache(RunCache):
    """Keeps nothing, so that every run is a new one."""

    def __init__(self) -> None:
        super().__init__(Path(), reuse=False)

    def add(self, key: str, run: Run) -> None:
        return None
