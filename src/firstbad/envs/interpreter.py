"""Finding a Python through uv, pyenv and conda."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from firstbad.envs.uv import Uv
from firstbad.errors import HarnessError
from firstbad.runner.system import tool_output

RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"

_DESCRIBE = (
    "import os, sys; print(sys.implementation.name, '%d.%d.%d' % sys.version_info[:3], "
    "os.uname().machine, sys.abiflags, sys.base_prefix, sep='\\n')"
)


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str
    prefix: str


def find_interpreter(version: str, platform: str, uv: Uv) -> Interpreter:
    system, _, chip = platform.partition("-")
    # Named in full, since an x86_64 Python also runs on Apple silicon and takes the wrong wheels.
    request = f"cpython-{version}-{system}-{chip.replace('arm64', 'aarch64')}"
    for path in _candidates(version, request, uv):
        match tool_output(str(path), "-I", "-S", "-c", _DESCRIBE).split("\n"):
            case ["cpython", found, machine, "" | "m", prefix]:
                if f"{found}.".startswith(f"{version}.") and machine == chip:
                    return Interpreter(path, found, prefix)
    raise HarnessError(
        f"no Python {version} for {platform} was found through uv, pyenv or conda, and uv could "
        f"not download one; install it, for example with `uv python install {version}` or "
        f"`pyenv install {version}`"
    )


def _candidates(version: str, request: str, uv: Uv) -> Iterator[Path]:
    """The running Python comes first; the others are in an order that PATH seldom disturbs."""
    program = "python" + ".".join(version.split(".")[:2])
    if program == f"python{RUNNING}":
        yield Path(os.path.realpath(sys.executable))
    yield from _found_by_uv(request, uv, "--managed-python")
    # uv overlooks what pyenv has installed but not activated.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    if shim := shutil.which("pyenv"):
        pyenv = pyenv if pyenv.exists() else Path(shim).resolve().parents[1]
    installed = pyenv.glob(f"versions/*/bin/{program}")
    yield from sorted(installed, key=lambda path: (-len(str(path)), str(path)))
    yield from _found_by_uv(request, uv, "--system")
    for folder in [*_conda_prefixes(), *(Path(p).parent for p in os.get_exec_path())]:
        if os.path.exists(path := folder / "bin" / program):
            yield path
    if uv.variables.get("UV_PYTHON_DOWNLOADS") not in ("never", "manual", "false", "0"):
        with contextlib.suppress(HarnessError):
            uv.run("python", "install", "--no-bin", request)
            yield from _found_by_uv(request, uv, "--managed-python")


def _found_by_uv(request: str, uv: Uv, scope: str) -> Iterator[Path]:
    with contextlib.suppress(HarnessError):
        found = uv.run("python", "find", "--no-project", scope, request)
        yield Path(found.strip())


def _conda_prefixes() -> Iterator[Path]:
    registry = Path.home() / ".conda/environments.txt"
    if registry.exists():
        yield from map(Path, registry.read_text(errors="replace").splitlines())
    roots = [Path(os.environ[k]) for k in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX") if k in os.environ]
    roots += [Path.home() / n for n in ("miniforge3", "miniconda3", "anaconda3", "micromamba")]
    for root in roots:
        yield root
        yield from sorted(root.glob("envs/*"))
