"""Run a case once in a fresh process, and turn how it ended into a verdict."""

import os
import re
from dataclasses import replace
from pathlib import Path

from firstbad.config.case import Case
from firstbad.model.conditions import RunSettings
from firstbad.model.runs import Run
from firstbad.runner import machine, shell
from firstbad.runner.clipped import clip
from firstbad.runner.faults import blame_machine
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.protocol import Job, Observation
from firstbad.runner.sandbox import Sandbox, new_sandbox
from firstbad.runner.scrub import Scrubber
from firstbad.text import shorten
from firstbad.workloads import hooks, signature
from firstbad.workloads.additions import added_to
from firstbad.workloads.kinds import workload_of
from firstbad.workloads.overlay import FOLDER, Overlay, read_journal
from firstbad.workloads.project_copy import ProjectCopy
from firstbad.workloads.workload import Ending

CANNOT_JUDGE = 125  # the exit status, as for `git bisect run`
SEARCHED_LOG = (30_000_000, 10_000_000)  # the bytes of head and tail in which --bad-if looks


def execute(
    case: Case,
    python: Path,
    settings: RunSettings,
    supervisors: SupervisorPool,
    scrub: Scrubber,
    overlay: Overlay | None = None,
    project: ProjectCopy | None = None,
) -> Run:
    """Raises HarnessError if the machine, and not the case, decided how it ended."""
    workload, pattern = workload_of(case), case.invocation.bad_if
    with new_sandbox(case.share) as sandbox:
        installed = project.lay_out(sandbox) if project else {}
        if case.surroundings:
            case.surroundings.lay_out(sandbox.scratch)
        launch = workload.prepare(python, sandbox)
        launch.cwd.mkdir(parents=True, exist_ok=True)
        variables = _private_variables(python, settings, sandbox)
        variables |= declared_variables(case, settings) | launch.variables
        job = Job(
            command=launch.command,
            cwd=str(launch.cwd),
            variables=overlay.prepare(sandbox, variables) if overlay else variables,
            timeout=case.timeout,
            stall=case.stall,
            memory=case.memory or machine.memory() // 2,
            gpu=settings.gpu,
            log_size=SEARCHED_LOG if pattern else Job.log_size,
            notes=str(sandbox.root),
        )
        with added_to(python.parents[1], installed | launch.additions):
            whole = supervisors.run(job)
        seen = _clipped(whole) if pattern else whole
        scrub = _for_this_run(scrub, python, sandbox).sparing(case.source)
        ending = Ending(seen, sandbox, scrub, settings.noise)
        run = workload.explain(_from_status(ending, job), ending)
        if pattern:
            run = _judge_output(run, pattern, whole.log, scrub)
        run.journal = read_journal(sandbox, scrub) if overlay else {}
        run.compiling = hooks.compile_time(sandbox)
        run.used_files = hooks.used_files(case, sandbox)
        blame_machine(run, [sandbox.root, python.parent, *(Path.home() / p for p in case.share)])
        return run


def declared_variables(case: Case, settings: RunSettings) -> dict[str, str]:
    """The variables that a run is given on purpose, and that anyone who repeats it needs too."""
    size = {"FIRSTBAD_SHORT": "1"} if case.short else {}
    return {**size, **settings.variables, **case.invocation.variables}


def _private_variables(python: Path, settings: RunSettings, sandbox: Sandbox) -> dict[str, str]:
    inherited = shell.inherited_variables(settings.unset)
    return inherited | {
        "PATH": os.pathsep.join([str(python.parent), inherited.get("PATH", os.defpath)]),
        "VIRTUAL_ENV": str(python.parents[1]),
        "HOME": str(sandbox.home),
        "TMPDIR": str(sandbox.temporary),
        "PYTHONUNBUFFERED": "1",  # or a crash would lose the end of the log
        "PYTHONIOENCODING": "utf-8",
    }


def _for_this_run(scrub: Scrubber, python: Path, sandbox: Sandbox) -> Scrubber:
    folders = {
        sandbox.scratch: "<scratch>",
        sandbox.root / FOLDER: "<simulator>",
        sandbox.home: "~",
        sandbox.temporary: "<tmp>",
        sandbox.root: "<sandbox>",
        hooks.INSIDE: "<firstbad>",
        python.parents[1]: "<env>",
    }
    return scrub.with_folders({str(folder): word for folder, word in folders.items()})


def _from_status(ending: Ending, job: Job) -> Run:
    """What can be said of any process."""
    seen, scrub = ending.seen, ending.scrub
    run = Run(
        verdict="crash",
        ended_by=seen.ended_by,
        log=scrub(seen.log),
        output=scrub(seen.output),
        stacks=scrub(seen.stacks),
        native_stacks=scrub(seen.native_stacks),
        duration=round(seen.duration, 2),
        peak_memory=seen.peak_memory,
    )
    if seen.ended_by == "stall":
        run.verdict, run.signature, run.reason = "hang", "stall", f"no work for {job.stall:g} s"
    elif seen.ended_by == "timeout":
        run.verdict, run.signature = "hang", "timeout"
        run.reason = f"still running after {job.timeout:g} s"
    elif seen.ended_by == "memory":
        run.signature = "memory limit"
        run.reason = f"used more than {(job.memory or 0) / 1e6:,.0f} MB"
    elif seen.ended_by == "signal":
        run.signature = signature.of_signal(-seen.status)
    elif seen.status == 0:
        run.verdict = "pass"
    elif seen.status == CANNOT_JUDGE:
        last_line = (run.output.strip() or run.log.strip()).rpartition("\n")[2]
        run.verdict, run.reason = "not-run", shorten(last_line, 200) or "the case exited with 125"
    else:
        run.signature = signature.of_exit(seen.status, run.log, ending.noise)
        run.exception, _ = signature.printed_exception(run.log) or ("", "")
    return run


def _clipped(seen: Observation) -> Observation:
    log, output = (clip(text.encode(), *Job.log_size) for text in (seen.log, seen.output))
    return replace(seen, log=log, output=output)


def _judge_output(run: Run, pattern: str, log: str, scrub: Scrubber) -> Run:
    """The line that matches often holds a version, so it is the reason and not the signature."""
    found = re.search(pattern, log, re.MULTILINE)
    if not (found and run.is_judged):
        return run
    line = log[log.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    kept = run.model_dump(include={"log", "output", "duration", "peak_memory", "ended_by"})
    reason = f"the line that matches: {shorten(scrub(line[:2000]), 300)}"
    return Run(**kept, verdict="wrong", signature=f"the output matches {pattern}", reason=reason)
