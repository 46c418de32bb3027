import sys
from argparse import Namespace
from contextlib import ExitStack

from firstbad.cli.output import answer, log, show, stop_status
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.files import write_atomically
from firstbad.matrix.run import MatrixRun, Options
from firstbad.model.revisions import label
from firstbad.report import data, junit, known, words
from firstbad.results.facts import HostLinks
from firstbad.results.findings import Findings
from firstbad.results.store import Store
from firstbad.results.worse import is_new_failure
from firstbad.testing.context import Context
from firstbad.text import counted


def main(arguments: Namespace) -> int:
    if arguments.scheduler and arguments.keep:
        raise UsageError("--keep cannot go with --scheduler: the environments are on the workers")
    if arguments.between and (arguments.adaptive or arguments.shard or arguments.only):
        raise UsageError("--between looks at the whole table; drop --adaptive, --shard and --only")
    options = Options(
        cases=arguments.cases,
        full=arguments.full,
        adaptive=arguments.adaptive,
        between=arguments.between,
        shard=arguments.shard,
        fail_on_new=arguments.fail_on_new or arguments.strict,
        strict=arguments.strict,
        only=arguments.only or "",
        keep=arguments.keep,
    )
    if arguments.junit and arguments.junit.is_dir():
        raise UsageError(f"--junit: expected a file's name, but {arguments.junit} is a folder")
    project = Project()
    if arguments.scheduler:
        from firstbad.matrix import cluster

        cluster.refuse_projects(project.cases(options.cases))
    with Context(log, jobs=arguments.jobs, rerun=arguments.rerun) as context, ExitStack() as stack:
        run = MatrixRun(project, context, options)
        if arguments.dry_run:
            return _show_plan(run, arguments.json)
        if arguments.scheduler:
            runner = cluster.ClusterRunner(arguments.scheduler, run.planner, rerun=arguments.rerun)
            run.cluster = stack.enter_context(runner)
        findings = run.run()
    if arguments.junit:
        write_atomically(arguments.junit, junit.as_xml(findings))
    reused = words.reused(sum(cell.cached and cell.is_judged for cell in findings.cells), "result")
    if arguments.json:
        stop_status()
        data.write_json(sys.stdout, {"cells": findings.cells, "changes": findings.changes})
        for line in filter(None, [*known.no_longer_failing(findings.cells), reused]):
            log(line)
    else:
        table = _table(findings, project) if findings.cells else "There was nothing to run."
        show(f"{table}\n\n{reused}".strip())
    if not options.fail_on_new:
        return 0
    # A shard may rightly be left with nothing. A whole job that tested nothing is broken.
    is_whole = not (options.shard or options.only or options.between)
    is_idle = run.is_strict and is_whole and not any(cell.is_judged for cell in findings.cells)
    if is_idle:
        log("Nothing could be tested, so a new failure would go unseen.")
    return 1 if _report_new_failures(findings) or is_idle else 0


def _report_new_failures(findings: Findings) -> bool:
    worse = list(filter(is_new_failure, findings.cells))
    for cell in worse:
        parts = [f"new failure: {cell.case}, {cell.word} on {label(cell.factors)}"]
        if cell.tests:
            parts.append(f"in {words.names(cell.new_failures or cell.failed)}")
        if cell.passed_on:
            parts.append(f"in an earlier run, it did not fail on {label(cell.passed_on)}")
        log("; ".join(parts))
    if worse:
        log(
            "To accept these failures, run the matrix once without --fail-on-new, or declare them "
            "under [[known]] in matrix.toml."
        )
    return bool(worse)


def _table(findings: Findings, project: Project) -> str:
    """A run gives only its own cells. The table also tells what others know of those cases."""
    from firstbad.report.brief import brief_text

    names = {cell.case for cell in findings.cells}
    findings.cases = {case.name: case for case in project.cases() if case.name in names}
    findings.hosts = Store(project.results / "links").load(lambda _: None).of_kind(HostLinks)
    return brief_text(findings)


def _show_plan(run: MatrixRun, as_json: bool) -> int:
    plan = list(run.plan())
    lines = [" / ".join(run.matrix.factors)]
    for entry in plan:
        action = f"run {counted(entry.runs, 'case')}" if entry.runs else ""
        what = "; ".join(filter(None, [action, entry.reason]))
        if entry.runs and entry.stand_ins:
            what += f" ({words.stand_ins(entry.stand_ins)})"
        lines.append(words.wrapped(f"{label(entry.pins):<30} {what}", "  ", " " * 33))
    cells = counted(sum(entry.runs for entry in plan), "test")
    environments = counted(sum(entry.runs > 0 for entry in plan), "environment")
    lines.append(f"Would run {cells} in {environments}.")
    entries = [{"pins": entry.pins, "runs": entry.runs, "reason": entry.reason} for entry in plan]
    answer(as_json, {"cells": [], "changes": [], "plan": entries}, "\n".join(lines))
    return 0
