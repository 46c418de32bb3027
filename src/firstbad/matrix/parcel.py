"""The files around a script, packed for a machine that does not have its folder."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from firstbad.config.case import Case
from firstbad.config.surroundings import Surroundings
from firstbad.errors import UsageError

LIMIT = 20_000_000  # bytes; it goes with every unit of work


@dataclass(frozen=True)
class Parcel:
    files: dict[str, tuple[bytes, int]]  # each with its mode

    @classmethod
    def of(cls, case: Case) -> Self:
        files, room = {}, LIMIT
        with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:
            if case.surroundings:
                case.surroundings.lay_out(Path(folder))
            tree = os.walk(folder, followlinks=True)
            paths = (Path(parent, name) for parent, _, names in tree for name in names)
            for path in filter(Path.is_file, paths):
                name, status = os.path.relpath(path, folder), path.stat()
                room -= status.st_size
                if room < 0:
                    raise UsageError(
                        f"--scheduler: the files beside {case.name}, such as {name}, are over the "
                        f"{LIMIT // 10**6} MB that can be sent to workers; use --shard instead"
                    )
                files[name] = path.read_bytes(), status.st_mode
        return cls(files)

    def unpack(self, case: Case, folder: Path) -> Case:
        """The case, with this folder in place of the one that it came from."""
        folder.mkdir()
        for name, (content, mode) in self.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode)
        if (around := case.surroundings) is None:
            return case
        return replace(case, surroundings=Surroundings(folder, around.own_path, around.words))
