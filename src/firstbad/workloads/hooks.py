"""firstbad's side of inside/_firstbad_hooks.py."""

import contextlib
import json
import os
from pathlib import Path

from firstbad.config.case import Case
from firstbad.config.surroundings import EVERYTHING
from firstbad.runner.sandbox import Sandbox
from firstbad.workloads.additions import SITE_PACKAGES

INSIDE = Path(__file__).parent / "inside"
PLUGIN = "_firstbad_pytest"
MOST_USED = 500  # Beyond that many paths, a run depends on all that surrounds its script.
_STARTED_A_PROGRAM = "|"


def settings(case: Case, sandbox: Sandbox) -> str:
    """The arguments of `start`, as Python source."""
    mirrors = [(str(sandbox.home), str(Path.home()), list(case.share))]
    if case.surroundings:
        mirrors.append((str(sandbox.scratch), str(case.surroundings.root), []))
    return ascii((str(sandbox.root), mirrors, str(sandbox.scratch) if case.surroundings else ""))


def for_every_python(case: Case, sandbox: Sandbox) -> dict[str, bytes]:
    """Additions with which any program that uses the environment's Python starts the hooks."""
    (sandbox.root / "only-tests").write_text(json.dumps(case.invocation.only_tests))
    start = f"import _firstbad_hooks; _firstbad_hooks.start(*{settings(case, sandbox)})\n"
    modules = {path.name: path.read_bytes() for path in INSIDE.glob("_firstbad_*.py")}
    files = modules | {"_firstbad.pth": start.encode()}
    return {f"{SITE_PACKAGES}/{name}": content for name, content in files.items()}


def pytest_variables(case: Case) -> dict[str, str]:
    theirs = case.invocation.variables.get("PYTEST_PLUGINS") or os.environ.get("PYTEST_PLUGINS")
    return {"PYTEST_PLUGINS": ",".join(filter(None, [PLUGIN, theirs]))}


def compile_time(sandbox: Sandbox) -> float:
    note = sandbox.root / "compiling"
    return round(sum(map(float, note.read_text().split())), 2) if note.exists() else 0.0


def used_files(case: Case, sandbox: Sandbox) -> dict[str, str]:
    """The state of each path around the script that the run has read."""
    around, paths = case.surroundings, set()
    if around is None:
        return {}
    with contextlib.suppress(FileNotFoundError):
        paths = set((sandbox.root / "used").read_text("utf-8", "replace").split("\0"))
    # What another program reads is not seen. It is sent there only by a script that names a file.
    if len(paths) > MOST_USED or (_STARTED_A_PROGRAM in paths and around.named):
        paths = {EVERYTHING}
    return {path: around.state(path) for path in paths - {"", _STARTED_A_PROGRAM, case.path}}
