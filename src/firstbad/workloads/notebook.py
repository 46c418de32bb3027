"""A notebook, run cell by cell in a real kernel of the environment under test."""

import json
import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from firstbad.config.case import Case
from firstbad.model.runs import Run
from firstbad.runner.sandbox import Sandbox
from firstbad.workloads import hooks, signature
from firstbad.workloads.additions import SITE_PACKAGES
from firstbad.workloads.command import for_programs
from firstbad.workloads.workload import Ending, Launch

KERNEL = "ipykernel"
_CLIENT = Path(__file__).with_name("notebook_client.py")
_NO_PIP = 'print("firstbad chooses the versions, so pip was not run. Name packages with --with.")\n'


@dataclass(frozen=True)
class Notebook:
    case: Case

    def prepare(self, python: Path, sandbox: Sandbox) -> Launch:
        cells = [asdict(cell) for cell in self.case.invocation.cells or ()]
        order = {"cells": cells, "python": str(python), "path": sys.path}
        (sandbox.root / "notebook.json").write_text(json.dumps(order))
        return Launch(
            command=[sys.executable, "-I", str(_CLIENT), str(sandbox.root)],
            cwd=(sandbox.scratch / self.case.path).parent,
            variables=for_programs(python),
            additions=hooks.for_every_python(self.case, sandbox) | _without_pip(python),
        )

    def explain(self, run: Run, ending: Ending) -> Run:
        note = ending.sandbox.root / "cell.json"
        last = json.loads(note.read_text()) if note.exists() else {}
        if not last and not run.passed:
            printed = signature.printed_exception(run.log)
            why = signature.of_exception(*printed) if printed else run.signature
            reason = f"the kernel did not start: {why}"
            return run.model_copy(update={"verdict": "no-load", "signature": "", "reason": reason})
        if not run.failed:
            return run
        run.lines = [last["cell"]]
        run.reason = "; ".join(filter(None, [run.reason, f"in code cell {last['cell']}"]))
        if "exception" in last:
            kind, message = last["exception"], ending.scrub(last["message"])
            run.verdict = "wrong" if kind == "AssertionError" else "crash"
            run.exception, run.message = kind, signature.steady(message, ending.noise)
            run.signature = signature.of_exception(kind, message, ending.noise)
            run.in_import = kind in ("ImportError", "ModuleNotFoundError")
        elif last.get("status", 0) < 0:
            run.ended_by, run.signature = "signal", signature.of_signal(-last["status"])
            run.exception, run.reason = "", f"the kernel died {run.reason}"
        elif "status" in last:
            run.exception, run.signature = "", f"the kernel died with exit status {last['status']}"
        return run

    def reproduce(self, environment: str, variables: Collection[str]) -> list[str]:
        tools = ["--with", "nbclient", "--with", KERNEL]
        execute = ["jupyter", "execute", "--kernel_name=python3", f"./{self.case.path}"]
        return ["uv", "run", "--no-project", "-p", environment, *tools, *execute]


def _without_pip(python: Path) -> dict[str, bytes]:
    """`%pip install` would undo the pins, and `!pip install` could reach the user's own Python."""
    program = f"#!/usr/bin/env python\n{_NO_PIP}".encode()
    files = {"bin/pip": program, "bin/pip3": program}
    has_pip = any(python.parents[1].glob(f"{SITE_PACKAGES}/pip"))
    return files | {
        f"{SITE_PACKAGES}/pip/__main__.py" if has_pip else f"{SITE_PACKAGES}/pip.py": program
    }
