"""Finding an interpreter for each version of Python."""

import contextlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from python_discovery import DiskCache, PythonInfo, get_interpreter, normalize_isa

from firstbad.envs.uv import Uv
from firstbad.errors import HarnessError
from firstbad.model.revisions import series

PYTHON_SERIES = [f"3.{minor}" for minor in range(8, 20)]  # From the oldest that uv fully supports.


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    prefix: str

    @property
    def is_apples(self) -> bool:
        """The one that comes with Xcode's tools: old, and patched to keep bytecode elsewhere."""
        return "/Python3.framework/" in self.prefix


class Pythons:
    def __init__(self, platform: str, cache: Path, uv: Uv) -> None:
        self._platform, self._cache, self._uv = platform, DiskCache(cache), uv
        self._found: dict[str, Interpreter | None] = {}
        self._settled: set[str] = set()  # the versions not to try downloading
        self._locks: dict[str, threading.Lock] = {}

    def require(self, version: str) -> Interpreter:
        if interpreter := self.find(version, download=True):
            return interpreter
        raise HarnessError(
            f"no Python {version} for {self._platform} was found through uv, pyenv or conda, and "
            f"uv could not download one; install it, for example with `uv python install "
            f"{version}` or `pyenv install {version}`"
        )

    def find(self, version: str, *, download: bool = False) -> Interpreter | None:
        # A lock for each version, so that a slow search for one holds up no other.
        with self._locks.setdefault(version, threading.Lock()):
            if version not in self._found:
                self._found[version] = self._search(version)
            found = self._found[version]
            if download and (not found or found.is_apples) and version not in self._settled:
                self._settled.add(version)
                if self._download(version):
                    self._found[version] = self._search(version)
            return self._found[version]

    def adopt(self, python: Path) -> Interpreter | None:
        """Use the interpreter behind one of the user's environments for its version."""
        info = PythonInfo.from_exe(str(python), self._cache, raise_on_error=False)
        if info is None or not self._is_usable(info):
            return None
        interpreter = _as_interpreter(info)
        self._found[interpreter.version] = self._found[series(interpreter.version)] = interpreter
        self._settled |= {interpreter.version, series(interpreter.version)}
        return interpreter

    @property
    def prefixes(self) -> list[str]:
        return [found.prefix for found in self._found.copy().values() if found]

    def _search(self, version: str) -> Interpreter | None:
        def search(first: list[str], path: str) -> PythonInfo | None:
            variables = os.environ | {"PATH": path}
            key = f"cpython{version}"
            return get_interpreter(key, first, self._cache, variables, self._is_usable)

        # Shims are slow to start, and their interpreters are found without them.
        path = os.pathsep.join(p for p in os.get_exec_path() if Path(p).name != "shims")
        # The running Python and uv's own come first, so that PATH seldom changes the choice.
        info = search([], "") or search(_not_on_path(version), path)
        return _as_interpreter(info) if info else None

    def _is_usable(self, info: PythonInfo) -> bool:
        # An x86_64 Python also runs on Apple silicon, and would take the wrong wheels.
        is_native = info.machine == normalize_isa(self._platform.partition("-")[2])
        return is_native and info.implementation == "CPython" and not info.free_threaded

    def _download(self, version: str) -> bool:
        if self._uv.variables.get("UV_PYTHON_DOWNLOADS") in ("never", "manual", "false", "0"):
            return False
        with contextlib.suppress(HarnessError):
            request = f"cpython-{version}-{self._platform.replace('arm64', 'aarch64')}"
            self._uv.run("python", "install", "--no-bin", request)
            return True
        return False


def _as_interpreter(info: PythonInfo) -> Interpreter:
    version = ".".join(map(str, info.version_info[:3]))
    return Interpreter(Path(str(info.system_executable)), version, info.system_prefix)


def _not_on_path(version: str) -> list[str]:
    """What pyenv and conda have installed but not activated, which the library overlooks."""
    home = Path.home()
    pyenv = Path(os.environ.get("PYENV_ROOT") or home / ".pyenv")
    prefixes = sorted(pyenv.glob("versions/*"), key=lambda p: (len(p.name), p.name), reverse=True)
    with contextlib.suppress(OSError):
        listed = (home / ".conda/environments.txt").read_text(errors="replace")
        prefixes += map(Path, listed.splitlines())
    roots = [Path(os.environ[k]) for k in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX") if k in os.environ]
    roots += [home / name for name in ("miniforge3", "miniconda3", "anaconda3", "micromamba")]
    for root in roots:
        prefixes += [root, *sorted(root.glob("envs/*"))]
    programs = (prefix / f"bin/python{series(version)}" for prefix in prefixes)
    return [str(program) for program in programs if os.path.exists(program)]
