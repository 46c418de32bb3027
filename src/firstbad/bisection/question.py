"""What `bisect` and `shrink` start from: a case, two ends, and the environments around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from firstbad.bisection.bounds import AtVersion, Bound, Given, Pinned, python_of
from firstbad.bisection.ends import OPTIONS, read_ends
from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.probes import Probes
from firstbad.bisection.space import Space
from firstbad.bisection.subject import Subject
from firstbad.config import values
from firstbad.config.matrix import Matrix
from firstbad.envs.planner import Planner
from firstbad.errors import UsageError
from firstbad.model.revisions import PYTHON, satisfies
from firstbad.results import facts
from firstbad.results.store import Store
from firstbad.testing.context import Context
from firstbad.testing.local import python_for, with_local_needs
from firstbad.testing.results import Result, Tester
from firstbad.text import Log


@dataclass(frozen=True)
class Question:
    space: Space
    package: str | None
    good: Bound | None
    bad: Bound | None

    def open_probes(
        self,
        tester: Tester,
        options: SearchOptions,
        log: Log,
        simulates: bool = False,
        on_cell: Callable[[Result], object] = lambda _: None,
        jobs: int = 1,
    ) -> Probes:
        space = self.space
        on_device = Space(
            space.case, space.planner, space.pythons, space.options, simulates=simulates
        )
        file_names = {
            option: end.name
            for option, end in zip(OPTIONS, (self.good, self.bad), strict=True)
            if isinstance(end, Pinned) and end.name
        }
        return Probes(on_device, tester, options, log, on_cell, file_names, jobs)


def check_package(package: str | None, options: RunOptions) -> str | None:
    with values.blaming("--package"):
        package = package and values.package_name(package)
    if package == PYTHON and options.python:
        raise UsageError("--package python searches the Pythons, so --python cannot fix one")
    return package


def read_question(
    subject: Subject,
    context: Context,
    package: str | None,
    ends: tuple[Given | None, Given | None],
) -> Question:
    good, bad, matrix = read_ends(subject, context, package, ends)
    space = load_space(subject, context, matrix, list(filter(None, map(python_of, (bad, good)))))
    if all(end is None or isinstance(end, AtVersion) for end in (good, bad)) and not matrix:
        space = _with_todays_pytest(space, package)
    if package in space.planner.local.names:
        raise UsageError(
            f"--package: {package} is the project itself, and only its dependencies can vary. To "
            "search its releases, run a script from outside the project"
        )
    return Question(space, package, good, bad)


def _with_todays_pytest(space: Space, package: str | None) -> Space:
    """The pytest of an old release's day may not run on this Python, and is not under suspicion.

    It stays as of that day if it has plugins, or if anything says which version it must be.
    """
    related = [text for text in space.requirements if text.startswith("pytest")]
    is_named = "pytest" in space.options.requirements or not package or package.startswith("pytest")
    if set(related) != {"pytest"} or is_named:
        return space
    others = tuple(text for text in space.case.dependencies if text != "pytest")
    local = space.planner.local
    space.planner.local = replace(local, tools=(*local.tools, "pytest"))
    return Space(
        replace(space.case, dependencies=others), space.planner, space.pythons, space.options
    )


def load_space(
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
