"""What this machine has already judged: every run, under a key for all that could affect it."""

import contextlib
import threading
from pathlib import Path

from firstbad.model.runs import Run


class RunCache:
    def __init__(self, folder: Path, *, reuse: bool) -> None:
        self._folder, self._reuse = folder, reuse
        self._renewed: set[str] = set()
        self._lock = threading.Lock()

    def recall(self, key: str) -> list[Run]:
        outcomes = []
        with contextlib.suppress(FileNotFoundError):
            if self._reuse or key in self._renewed:
                for line in self._path(key).read_bytes().split(b"\n")[1:]:
                    with contextlib.suppress(ValueError):  # a line cut short by a kill
                        outcomes.append(Run.model_validate_json(line))
        return outcomes

    def add(self, key: str, outcome: Run) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            replaces = not self._reuse and key not in self._renewed
            with self._path(key).open("wb" if replaces else "ab") as file:
                file.write(b"\n" + outcome.model_dump_json().encode())
            self._renewed.add(key)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.jsonl"
