"""Any command, such as pytest, run with no shell and with the environment's programs first."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from firstbad.config.case import Case
from firstbad.model.runs import Run
from firstbad.runner.sandbox import Sandbox
from firstbad.workloads import hooks, signature
from firstbad.workloads.pytest_report import with_tests
from firstbad.workloads.script import write_script
from firstbad.workloads.workload import Ending, Launch

NOT_FOUND = 127  # the exit status of inside/start_command.py, as of a shell
_UNITTEST_FAILURE = re.compile(r"(?m)^={70}\n(?:FAIL|ERROR): (\S+)")

# It runs once the project's own programs are in place, and so can look for the command there.
_START = hooks.INSIDE / "start_command.py"


@dataclass(frozen=True)
class Command:
    case: Case

    def prepare(self, python: Path, sandbox: Sandbox) -> Launch:
        case = self.case
        if case.invocation.path:  # a file of tests that is a declared case
            write_script(case, sandbox.scratch / case.path)
        return Launch(
            command=[str(python), "-I", "-S", str(_START), *case.invocation.command],
            cwd=sandbox.scratch / case.invocation.start_in,
            variables=hooks.pytest_variables(case) | for_programs(python),
            additions=hooks.for_every_python(case, sandbox),
        )

    def explain(self, run: Run, ending: Ending) -> Run:
        if ending.seen.status == NOT_FOUND and run.log.startswith("firstbad: "):
            run.signature = f"command not found: {self.case.invocation.command[0]}"
            run.reason = run.hint = run.log.removeprefix("firstbad: ").strip()
        elif run.exception == "AssertionError":
            run.verdict = "wrong"
        return with_tests(_as_unittest(run, ending), ending)

    def reproduce(self, environment: str, variables: Collection[str]) -> list[str]:
        return ["uv", "run", "--no-project", "-p", environment, *self.case.invocation.command]


def for_programs(python: Path) -> dict[str, str]:
    """Variables that keep other programs to this environment, and away from the user's own."""
    theirs = os.environ.get("PATH", os.defpath).split(os.pathsep)
    elsewhere = [folder for folder in theirs if not os.path.exists(f"{folder}/../pyvenv.cfg")]
    return {
        "PATH": os.pathsep.join([str(python.parent), *elsewhere]),
        # With these, `uv run pytest` uses the environment as it is, and does not make its own.
        "UV_PROJECT_ENVIRONMENT": str(python.parents[1]),
        "UV_NO_SYNC": "1",
    }


def _as_unittest(run: Run, ending: Ending) -> Run:
    if re.search(r"(?m)^Ran 0 tests in ", run.log) and run.ended_by == "exit":
        return run.model_copy(
            update={"verdict": "not-run", "signature": "", "reason": "no test was collected"}
        )
    _, *failures = _UNITTEST_FAILURE.split(run.log)
    printed = signature.printed_exception(failures[1]) if failures else None
    if printed and run.failed and run.ended_by == "exit":
        run.verdict = "wrong" if printed[0] == "AssertionError" else "crash"
        run.exception = printed[0]
        run.signature = f"{failures[0]}: {signature.of_exception(*printed, ending.noise)}"
    return run
