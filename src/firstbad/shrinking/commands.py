"""`shrink` for real: the user's files, the index and uv."""

import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from firstbad.bisection.bounds import Given
from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.question import check_package, read_question
from firstbad.bisection.subject import Named, Subject, load_subject
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.model.revisions import RUNNING_PYTHON
from firstbad.results.store import Store
from firstbad.shrinking import syntax
from firstbad.shrinking.answer import Shrunk
from firstbad.shrinking.bug import Bug
from firstbad.shrinking.forms import Form, code_of
from firstbad.shrinking.fresh import FreshTester
from firstbad.shrinking.job import Job
from firstbad.shrinking.judge import Judge
from firstbad.shrinking.output import Output
from firstbad.shrinking.sides import NothingToShrink, Sides, find_sides
from firstbad.testing.context import Context
from firstbad.text import counted


def shrink(
    project: Project,
    context: Context,
    named: Named,
    run_options: RunOptions,
    options: SearchOptions,
    package: str | None,
    ends: tuple[Given | None, Given | None],
    path: Path,
    budget: float,
) -> Shrunk:
    if not 0 < budget < math.inf:
        raise UsageError("--budget: expected a number of seconds above 0, such as 600")
    package = check_package(package, run_options)
    subject = load_subject(project, named, run_options)
    output = Output.check(path, _source_file(subject), subject.case)
    question = read_question(subject, context, package, ends)
    tester = FreshTester(context, Store(project.results))
    answer = Shrunk(case=subject.case.name, lines_before=syntax.count_lines(code_of(subject.case)))
    try:
        sides = find_sides(question.open_probes(tester, options, context.log), question)
        context.log(f"shrinking between {sides.good.name} and {sides.bad.name}")
        tester.stop_caching()
        with ThreadPoolExecutor(2) as threads:
            case = question.space.case_for(sides.bad.spec)
            own = Form(case, sides.good.spec, sides.bad.spec, case.invocation.cells is not None)
            bug = Bug.seen_in(case, sides.oracle, sides.passing)
            seconds, flakiness = _longest_run(sides), sides.flakiness
            judge = Judge(bug, tester.run_afresh, threads, seconds, flakiness, options.confidence)
            job = Job(own, judge, output, budget, context.log)
            try:
                # Ctrl-C must reach this thread, as the reducer would catch it and go on.
                return threads.submit(job.run, answer).result()
            except BaseException as error:
                if not isinstance(error, NothingToShrink | UsageError):
                    job.is_stopped = True
                    context.stop(error)
                    threads.shutdown()
                if isinstance(error, KeyboardInterrupt) and job.saved_lines:
                    lines = counted(job.saved_lines, "line")
                    error.add_note(
                        f"{path} has the best result so far ({lines}), not yet confirmed"
                    )
                raise
    except NothingToShrink as problem:
        return answer.model_copy(update={"remarks": list(problem.args)})


def _source_file(subject: Subject) -> Path:
    """Of a script or a notebook. Anything else is refused."""
    case = subject.case
    if case.invocation.command:
        raise UsageError(
            f"shrink takes a script or a notebook, and {case.name!r} is a command or a file of "
            "tests. To shrink a test, copy it into a script that calls it"
        )
    root = case.surroundings.root if case.surroundings else case.checkouts[0].root
    file = root / case.path
    if case.invocation.cells is None:
        try:
            syntax.parse(case.source)
        except (SyntaxError, ValueError) as error:
            raise UsageError(
                f"{file.name}: line {getattr(error, 'lineno', None) or 1} is not valid in Python "
                f"{RUNNING_PYTHON}, which firstbad runs on. If it is newer syntax, install "
                "firstbad with a newer Python"
            ) from None
    return file


def _longest_run(sides: Sides) -> float:
    runs = (*sides.good.runs, *sides.bad.runs)
    return max(run.duration for run in runs if run.verdict != "hang")
