"""`run` and `bisect` for real: the project's files, the index, uv and results/."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from firstbad.bisection.answer import Bisection
from firstbad.bisection.bounds import Given, Pinned, python_of
from firstbad.bisection.devices import search_devices
from firstbad.bisection.ends import OPTIONS, read_ends
from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.probes import Probes
from firstbad.bisection.space import Space
from firstbad.bisection.subject import Named, Subject, load_subject
from firstbad.config import values
from firstbad.config.matrix import Matrix
from firstbad.config.project import Project
from firstbad.envs.planner import Planner
from firstbad.errors import UsageError
from firstbad.matrix.progress import activity
from firstbad.model.requirements import exact_pins, name_of
from firstbad.model.revisions import PYTHON, satisfies
from firstbad.results import facts
from firstbad.results.cells import Record
from firstbad.results.findings import load_findings
from firstbad.results.store import Store
from firstbad.testing.context import Context
from firstbad.testing.local import python_for, with_local_needs
from firstbad.testing.results import Result, usual_runs
from firstbad.testing.tester import UvTester


def run_once(project: Project, context: Context, named: Named, options: RunOptions) -> Record:
    subject = load_subject(project, named, options)
    space = _load_space(subject, context, subject.matrix())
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
    with values.blaming("--package"):
        package = package and values.package_name(package)
    if options.compare_output and ends[0] is None:
        raise UsageError(
            "--compare-output needs --good: what the script prints there counts as right"
        )
    if package == PYTHON and run_options.python:
        raise UsageError("--package python searches the Pythons, so --python cannot fix one")

    subject = load_subject(project, named, run_options)
    if options.metric == "time":  # Times from another day, under another load, would mislead.
        subject = replace(subject, case=subject.case.invoked(timed_in=uuid.uuid4().hex))
    good, bad, matrix = read_ends(subject, context, package, ends)
    space = _load_space(subject, context, matrix, list(filter(None, map(python_of, (bad, good)))))
    if package in space.planner.local.names:
        raise UsageError(
            f"--package: {package} is the project itself, and only its dependencies can vary. To "
            "search its releases, run a script from outside the project"
        )

    store = Store(project.results)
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
    tester = UvTester(context, store)
    file_names = {
        option: end.name
        for option, end in zip(OPTIONS, (good, bad), strict=True)
        if isinstance(end, Pinned) and end.name
    }

    def open_probes(simulates: bool) -> Probes:
        on_device = Space(
            space.case, space.planner, context.pythons, run_options, simulates=simulates
        )
        return Probes(on_device, tester, options, context.log, on_cell, file_names)

    answer = search_devices(open_probes, package, good, bad, recorded)
    if records_results:
        _save_causes(store, space, answer)
    return answer


def _load_space(
    subject: Subject, context: Context, matrix: Matrix | None, pythons: Sequence[str] = ()
) -> Space:
    """`pythons` are those of the ends. The first is for any environment that names none."""
    project, options, case = subject.project, subject.options, subject.case.with_defaults(matrix)
    links = Store(project.results / "links")
    hosts = links.load(context.log).of_kind(facts.HostLinks) if matrix else []
    python = options.python or next(iter(pythons), None)
    python = python or (None if matrix else python_for(case, context))
    planner = Planner(matrix, context.index, context.machine.platform, hosts, python=python)
    (case,), planner.local = with_local_needs([case], project.loader, context, planner.python)
    if not all(satisfies(each, case.requires_python) for each in pythons):
        # The project has dropped that Python since, and the move may be what broke it.
        case = replace(case, requires_python=subject.case.requires_python)
    return Space(case, planner, context.pythons, options)


def _save_causes(store: Store, space: Space, answer: Bisection) -> None:
    for axis in space.axes:
        store.save(space.catalog.history(axis))
    for change in (change for change in answer.changes if change.via):
        bare = facts.Change(**change.model_dump(include=set(facts.Change.model_fields)))
        store.save(facts.Cause(change=bare, revision=space.case.revision))
