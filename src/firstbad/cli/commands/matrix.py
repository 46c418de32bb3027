import sys
from argparse import Namespace
from contextlib import ExitStack

from firstbad.cli.output import answer, log, show, stop_status
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.matrix.run import MatrixRun, Options
from firstbad.model.revisions import label
from firstbad.report import data, words
from firstbad.results.facts import HostLinks
from firstbad.results.findings import Findings
from firstbad.results.store import Store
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
        fail_on_new=arguments.fail_on_new,
        only=arguments.only or "",
        keep=arguments.keep,
    )
    project = Project()
    with Context(log, jobs=arguments.jobs, rerun=arguments.rerun) as context, ExitStack() as stack:
        run = MatrixRun(project, context, options)
        if arguments.dry_run:
            return _show_plan(run, arguments.json)
        if arguments.scheduler:
            from firstbad.matrix.cluster import ClusterRunner

            cluster = ClusterRunner(arguments.scheduler, run.planner, rerun=arguments.rerun)
            run.cluster = stack.enter_context(cluster)
        findings = run.run()
    reused = words.reused(sum(cell.cached and cell.is_judged for cell in findings.cells), "result")
    if arguments.json:
        stop_status()
        data.write_json(sys.stdout, {"cells": findings.cells, "changes": findings.changes})
        if reused:
            log(reused)
    else:
        table = _table(findings, project) if findings.cells else "There was nothing to run."
        show(f"{table}\n\n{reused}".strip())
    worse = [cell for cell in findings.cells if cell.passed_on and arguments.fail_on_new]
    for cell in worse:
        was = f"it did not fail on {label(cell.passed_on or {})}"
        log(f"new failure: {cell.case}, {cell.word} on {label(cell.factors)}; {was}")
    if worse:
        log("To accept these failures, run the matrix once without --fail-on-new.")
    return 1 if worse else 0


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
