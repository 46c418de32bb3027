"""`run` and `bisect` for real: the project's files, the index, uv and results/."""

import uuid
from dataclasses import replace

from firstbad.bisection.answer import Bisection
from firstbad.bisection.bounds import Given
from firstbad.bisection.devices import search_devices
from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.probes import Probes
from firstbad.bisection.question import check_package, load_space, read_question
from firstbad.bisection.space import Space
from firstbad.bisection.subject import Named, load_subject
from firstbad.bisection.upstream import Upstream
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.matrix.progress import activity
from firstbad.model.requirements import exact_pins, name_of
from firstbad.results import facts
from firstbad.results.cells import Record
from firstbad.results.findings import load_findings
from firstbad.results.store import Store
from firstbad.testing.context import Context
from firstbad.testing.results import Result, usual_runs
from firstbad.testing.tester import UvTester

USUAL_JOBS = 4  # Beyond that, most of what more cores would download and test is never needed.


def run_once(project: Project, context: Context, named: Named, options: RunOptions) -> Record:
    subject = load_subject(project, named, options)
    space = load_space(subject, context, subject.matrix())
    spec, tester = space.at(space.following({})), UvTester(context, Store(project.results))
    activity.debug("installing packages and running %s", space.case.name)
    record = tester.test(spec, space.case_for(spec), usual_runs(space.case)).record()
    if not space.matrix:  # With no axes, the cell is known by the packages that were asked for.
        known = exact_pins(space.requirements) | record.installed
        record.pins = {n: known[n] for n in map(name_of, space.requirements) if n in known}
    case = subject.case
    if case.checkout and not (case.local or options.folders_and_files or record.verdict == "pass"):
        files = sorted(path.name for path in case.checkout.root.glob("requirements*.txt"))
        record.notes += [f'{name} was not installed; add --with "-r {name}"' for name in files]
    return record


def bisect(
    project: Project,
    context: Context,
    named: Named,
    run_options: RunOptions,
    options: SearchOptions,
    package: str | None,
    ends: tuple[Given | None, Given | None],
) -> Bisection:
    package = check_package(package, run_options)
    if options.compare_output and ends[0] is None:
        raise UsageError(
            "--compare-output needs --good: what the script prints there counts as right"
        )

    subject = load_subject(project, named, run_options)
    if not (options.metric or options.flaky or options.compare_output or options.match_text):
        options = replace(options, metric=subject.case.settings.metric)
    if options.metric == "time":  # Times from another day, under another load, would mislead.
        subject = replace(subject, case=subject.case.invoked(timed_in=uuid.uuid4().hex))
    question = read_question(subject, context, package, ends)
    space, store = question.space, Store(project.results)
    records_results = (
        subject.is_declared
        and space.matrix is not None
        and run_options.follows_matrix
        and space.planner.python == space.matrix.newest_python
        and tuple(space.requirements) == space.case.dependencies
        and not (options.compare_output or options.metric)
    )

    def on_cell(result: Result) -> None:
        if records_results:
            store.save(result.record())

    recorded = []
    if space.matrix and ends == (None, None):
        here = space.case.name, context.machine.platform
        cells = load_findings(project, context.log, compare=False).cells
        recorded = [cell for cell in cells if (cell.case, cell.platform) == here]
    # A measurement needs a quiet machine. A rate of failure, and output, can depend on the load.
    jobs = 1 if options.metric else min(context.capacity.jobs, options.jobs or USUAL_JOBS)
    is_delicate = options.flaky or space.case.settings.flaky or options.compare_output
    tester = UvTester(context, store, overlaps=jobs > 1 and not is_delicate)

    def open_probes(simulates: bool) -> Probes:
        return question.open_probes(tester, options, context.log, simulates, on_cell, jobs)

    answer = search_devices(
        open_probes,
        package,
        question.good,
        question.bad,
        recorded,
        Upstream(context, tester).follow,
    )
    if records_results:
        _save_causes(store, space, answer)
    return answer


def _save_causes(store: Store, space: Space, answer: Bisection) -> None:
    for axis in space.axes:
        store.save(space.catalog.history(axis))
    for change in (change for change in answer.changes if change.via):
        bare = facts.Change(**change.model_dump(include=set(facts.Change.model_fields)))
        store.save(facts.Cause(change=bare, revision=space.case.revision))
