"""Private copies of the user's projects, each built once for a Python.

A project is installed as editable, as `uv run` would install it. What the install adds to an
environment is kept apart, and laid over whichever environment a run is in.
"""

import re
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from firstbad.config.checkout import Checkout
from firstbad.config.local_project import LocalProject
from firstbad.envs.cache import Cache
from firstbad.envs.messages import Refusal
from firstbad.envs.pythons import Interpreter
from firstbad.envs.uv import Uv
from firstbad.model.revisions import satisfies
from firstbad.runner import cancellation
from firstbad.text import Log
from firstbad.workloads.project_copy import ProjectCopy

# Its editable installs rebuild on import, with tools that are gone once the build is over.
_NEVER_EDITABLE = ("mesonpy",)


@dataclass(frozen=True)
class Build:
    files: dict[str, Path]  # by their place in an environment

    @property
    def distribution(self) -> metadata.Distribution:
        (file,) = (self.files[p] for p in self.files if p.endswith(".dist-info/METADATA"))
        return metadata.Distribution.at(file.parent)


class LocalBuilds:
    def __init__(self, cache: Cache, uv: Uv, log: Log) -> None:
        self._cache, self._uv, self._log = cache, uv, log
        self._lock = threading.RLock()
        self._snapshots: dict[Checkout, Path] = {}
        self._trees: dict[tuple[Checkout, Interpreter], Path] = {}
        self._builds: dict[tuple[LocalProject, Interpreter], Build | Refusal] = {}

    def copy(
        self, main: Checkout | None, projects: Sequence[LocalProject], python: Interpreter
    ) -> ProjectCopy:
        """Raises Refusal if a project does not build."""
        builds = [self.build(project, python) for project in projects if project.is_package]
        others = dict.fromkeys(p.checkout for p in projects if p.checkout is not main)
        return ProjectCopy(
            main=self._tree(main, python) if main else None,
            others=[self._tree(checkout, python) for checkout in others],
            installed={place: file for build in builds for place, file in build.files.items()},
        )

    def build(self, project: LocalProject, python: Interpreter) -> Build:
        with self._lock:
            if (project, python) not in self._builds:
                self._log(f"building {project.name or project.folder.name} in a private copy")
                try:
                    # Half a build would spoil the copy, which every run uses.
                    with cancellation.under(cancellation.Cancellation()):
                        self._builds[project, python] = self._install(project, python)
                except Refusal as refusal:
                    self._builds[project, python] = refusal
        if isinstance(found := self._builds[project, python], Refusal):
            raise found
        return found

    def _install(self, project: LocalProject, python: Interpreter) -> Build:
        blank, folder = (
            self._cache.blank_environment(python.path, self._uv),
            self._cache.new_folder(),
        )
        shutil.copytree(blank, folder, symlinks=True, dirs_exist_ok=True)
        source = self._tree(project.checkout, python) / project.subfolder
        name = project.name or project.folder.name
        if not satisfies(python.version, project.requires_python):
            _allow_any_python(source / "pyproject.toml")

        def install(*how: str) -> None:
            options = ["-q", "--no-deps", "--no-sources", f"--python={folder}/bin/python"]
            self._uv.run("pip", "install", *options, *how, source.as_uri(), builds=[name])

        try:
            install(*([] if project.backend in _NEVER_EDITABLE else ["--editable"]))
        except Refusal as refusal:
            if refusal.kind == "slow build":
                raise
            install()  # An older back end has no editable installs.
        places = (path.relative_to(folder) for path in folder.glob("*/**/*") if path.is_file())
        added = (p for p in places if not (blank / p).exists() and p.parts[0] != "lib64")
        return Build({str(p): folder / p for p in added if "__pycache__" not in p.parts})

    def _tree(self, checkout: Checkout, python: Interpreter) -> Path:
        """A build leaves files among the sources, and they are for one Python."""
        with self._lock:
            if checkout not in self._snapshots:  # Taken once, so that a later edit changes nothing.
                self._snapshots[checkout] = self._cache.new_folder()
                checkout.copy_to(self._snapshots[checkout])
                if checkout.left_out:
                    names = ", ".join(checkout.left_out)
                    self._log(f"not copied, being large and ignored by git: {names}")
            if (checkout, python) not in self._trees:
                tree = self._trees[checkout, python] = self._cache.new_folder()
                shutil.copytree(self._snapshots[checkout], tree, symlinks=True, dirs_exist_ok=True)
            return self._trees[checkout, python]


def _allow_any_python(pyproject: Path) -> None:
    """An end may be on a Python that the project has dropped since. The tester checks the rest."""
    if pyproject.is_file():
        text = pyproject.read_bytes()
        pyproject.write_bytes(re.sub(rb"(?m)^[ \t]*requires-python\s*=.*", b"", text))
