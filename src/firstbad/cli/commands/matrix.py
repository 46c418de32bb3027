import sys
from argparse import Namespace
from contextlib import ExitStack

from firstbad.cli.output import answer, log
from firstbad.config.pinfiles import parse_pins
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.matrix.run import MatrixRun, Options
from firstbad.model.revisions import ABSENT, LATEST, label
from firstbad.report import data, words
from firstbad.results.worse import worsened
from firstbad.testing.context import Context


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
        only=parse_pins(arguments.only, "--only", (ABSENT, LATEST)),
        keep=arguments.keep,
    )
    with Context(log, jobs=arguments.jobs, rerun=arguments.rerun) as context, ExitStack() as stack:
        run = MatrixRun(Project(), context, options)
        if arguments.dry_run:
            return _show_plan(run, arguments.json)
        if arguments.scheduler:
            from firstbad.matrix.cluster import ClusterRunner

            cluster = ClusterRunner(arguments.scheduler, run.planner, rerun=arguments.rerun)
            run.runner, run.is_local = stack.enter_context(cluster), False
        findings = run.run()
    if arguments.json:
        data.write_json(sys.stdout, {"cells": findings.cells, "changes": findings.changes})
    else:
        from firstbad.report.table import as_text

        print(as_text(findings) if findings.cells else "There was nothing to run.")
    worse = list(worsened(findings.cells, run.recorded.cells)) if arguments.fail_on_new else []
    for cell, old in worse:
        log(f"worse: {cell.case}, {cell.word} on {label(cell.pins)}; was pass on {label(old.pins)}")
    return 1 if worse else 0


def _show_plan(run: MatrixRun, as_json: bool) -> int:
    plan = list(run.plan())
    lines = [" / ".join(run.matrix.axes)]
    for pins, runs, reason in plan:
        what = [f"run {words.counted(runs, 'case')}"] if runs else []
        lines.append(
            words.wrapped(
                f"{label(pins):<30} {'; '.join(filter(None, [*what, reason]))}", "  ", " " * 33
            )
        )
        if runs and (spec := run.planner.spec(pins)).stand_in:
            lines[-1] += f" ({words.stand_ins(spec.installed_as)})"
    cells, environments = sum(runs for _, runs, _ in plan), sum(runs > 0 for _, runs, _ in plan)
    lines.append(
        f"Would run {words.counted(cells, 'cell')} in {words.counted(environments, 'environment')}."
    )
    entries = [{"pins": pins, "runs": runs, "reason": reason} for pins, runs, reason in plan]
    answer(as_json, {"cells": [], "changes": [], "plan": entries}, "\n".join(lines))
    return 0
