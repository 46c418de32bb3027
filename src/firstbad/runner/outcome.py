"""Run a case once in a fresh process, and turn how it ended into a verdict."""

import fnmatch
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from firstbad.config.case import Case
from firstbad.errors import HarnessError
from firstbad.results.cells import Verdict
from firstbad.results.scrub import Scrubber
from firstbad.runner import machine, signature
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.protocol import Ending, Job, Observation

LAUNCHER = Path(__file__).parent / "inside" / "launcher.py"
CANNOT_JUDGE = 125
FULL_DISK = 4_000_000  # bytes free, below which a failure says nothing about the versions
_CASE_FRAME = re.compile(r'\.case\.py", line (\d+) in ')  # as faulthandler writes it
_NEVER_INHERITED = ("PYTHON*", "UV_*", "PIP_*", "VIRTUAL_ENV", "__PYVENV_*", "FIRSTBAD_SHORT")


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Run(BaseModel):
    """One run of a case, or the reason that there was none."""

    verdict: Verdict
    date: str
    signature: str = ""
    reason: str = ""
    ended_by: Ending | None = None
    message: str = ""  # all of an exception's, where the signature has only the gist
    lines: list[int] = Field(default_factory=list)  # where the case's own frames stood
    log: str = ""
    output: str = ""
    stacks: str = ""
    native_stacks: str = ""
    duration: float = 0.0
    peak_memory: int = 0


@dataclass(frozen=True)
class RunSettings:
    """What the matrix says about how cases run in an environment."""

    variables: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()
    noise: Sequence[str] = ()
    gpu: bool = False


def run_case(
    case: Case, python: Path, settings: RunSettings, supervisors: SupervisorPool, scrubber: Scrubber
) -> Run:
    with tempfile.TemporaryDirectory(prefix="firstbad-", ignore_cleanup_errors=True) as folder:
        notes = Path(folder).resolve()
        scratch = notes / "scratch"
        scratch.mkdir()
        # The extra dot makes it impossible to import, so that a random.py shadows nothing.
        script = scratch / f"{case.name}.case.py"
        script.write_text(case.source, encoding="utf-8")
        job = Job(
            command=[str(python), str(LAUNCHER), str(script), str(notes)],
            cwd=str(scratch),
            variables=_variables(case, python, settings),
            timeout=case.timeout,
            stall=case.stall,
            memory=case.memory or machine.memory() // 2,
            gpu=settings.gpu,
            notes=str(notes),
        )
        seen = supervisors.run(job)
        places = {str(scratch): "<scratch>", str(LAUNCHER.parent): "<firstbad>"}
        scrubber = scrubber.knowing(places | {str(python.parents[1]): "<env>"})
        outcome = _judge(seen, job, notes, settings.noise, scrubber)
        if outcome.verdict != "pass":
            _require_space(notes, python.parent)
        return outcome


def _variables(case: Case, python: Path, settings: RunSettings) -> dict[str, str]:
    variables = dict(os.environ)
    for pattern in (*_NEVER_INHERITED, *settings.unset):
        for name in fnmatch.filter(variables, pattern):
            del variables[name]
    variables["PATH"] = os.pathsep.join([str(python.parent), variables.get("PATH", os.defpath)])
    variables["VIRTUAL_ENV"] = str(python.parents[1])
    variables["PYTHONUNBUFFERED"] = "1"  # or a crash would lose the end of the log
    variables["PYTHONIOENCODING"] = "utf-8"
    if case.short:
        variables["FIRSTBAD_SHORT"] = "1"
    return variables | dict(settings.variables)


def _judge(seen: Observation, job: Job, notes: Path, noise: Sequence[str], scrub: Scrubber) -> Run:
    outcome = Run(
        verdict="crash",
        date=now(),
        ended_by=seen.ended_by,
        log=scrub(seen.log),
        output=scrub.places(seen.output),
        stacks=scrub(seen.stacks),
        native_stacks=scrub(seen.native_stacks),
        duration=round(seen.duration, 2),
        peak_memory=seen.peak_memory,
    )
    if seen.ended_by in ("stall", "timeout"):
        outcome.verdict, outcome.signature = "hang", seen.ended_by
        stalled = seen.ended_by == "stall"
        outcome.reason = (
            f"no work for {job.stall:g} s" if stalled else f"still running after {job.timeout:g} s"
        )
        if (notes / "finished").exists():
            outcome.reason += "; the script had ended, but the interpreter did not exit"
    elif seen.ended_by == "memory":
        outcome.signature = "memory limit"
        outcome.reason = f"used more than {(job.memory or 0) / 1e6:,.0f} MB"
    elif seen.ended_by == "signal":
        outcome.signature = signature.of_signal(-seen.status)
    elif seen.status == 0:
        outcome.verdict = "pass"
    elif seen.status == CANNOT_JUDGE:
        said = (scrub(seen.output).strip() or outcome.log.strip()).rpartition("\n")[2][:200]
        outcome.verdict, outcome.reason = "not-run", said or "the case exited with 125"
    elif len(raised := _read_exception(notes)) == 4:
        is_assertion, lines, kind, message = raised
        outcome.verdict = "wrong" if is_assertion == "1" else "crash"
        outcome.signature = signature.of_exception(kind, scrub(message), noise)
        outcome.message = signature.steady(scrub(message), noise)
        outcome.lines = [int(line) for line in lines.split()]
    else:
        outcome.signature = signature.of_exit(seen.status, outcome.log, noise)
    if seen.ended_by in ("signal", "stall", "timeout"):
        dump = outcome.stacks or outcome.log.rpartition("Fatal Python error")[2]
        outcome.lines = [int(line) for line in reversed(_CASE_FRAME.findall(dump))]
    return outcome


def _read_exception(notes: Path) -> list[str]:
    path = notes / "exception"
    return path.read_text("utf-8", "replace").split("\n", 3) if path.exists() else []


def _require_space(*folders: Path) -> None:
    for folder in filter(Path.exists, folders):
        if shutil.disk_usage(folder).free < FULL_DISK:
            raise HarnessError(
                f"the disk that holds {folder} filled up while a case ran, so it was not judged; "
                "free some space, or move TMPDIR and FIRSTBAD_CACHE_DIR"
            )
