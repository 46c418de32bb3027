"""The public functions. Like the commands, they read the project in the current folder."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path

from firstbad.bisection import commands
from firstbad.bisection.answer import Bisection, Change
from firstbad.bisection.bounds import Given
from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.subject import Named
from firstbad.config.project import Project
from firstbad.matrix.progress import activity
from firstbad.model.metrics import MetricName
from firstbad.results.cells import Record
from firstbad.shrinking import commands as shrinking
from firstbad.shrinking.answer import Shrunk
from firstbad.testing.context import Context
from firstbad.testing.oracles import Match

__all__ = ["Bisection", "Change", "Record", "Shrunk", "bisect", "run", "shrink"]


def run(
    case: Named,
    *,
    requirements: Sequence[str] = (),
    python: str | None = None,
    timeout: float | None = None,
    stall: float | None = None,
    memory: str | None = None,
    share: Sequence[str | PathLike[str]] = (),
    as_of: str | date | None = None,
    groups: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
    bad_if: str | None = None,
    rerun: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Record:
    """Judge one case in one environment, as `firstbad run` does. A list of words is a command."""
    options = _run_options(
        requirements, python, timeout, stall, memory, share, as_of, groups, env, arguments, bad_if
    )
    with Context(progress or _silent, rerun=rerun) as context:
        record = commands.run_once(Project(), context, case, options)
        activity.debug("deleting the environment")
        return record


def bisect(
    case: Named,
    *,
    package: str | None = None,
    good: Given | None = None,
    bad: Given | None = None,
    flaky: bool = False,
    confidence: float = 0.999,
    pre: bool = False,
    match: Match = "signature",
    match_text: str | None = None,
    compare_output: bool = False,
    tolerance: float = 1e-6,
    metric: MetricName | None = None,
    factor: float | None = None,
    jobs: int | None = None,
    commits: bool = False,
    repo: str | PathLike[str] | None = None,
    requirements: Sequence[str] = (),
    python: str | None = None,
    timeout: float | None = None,
    stall: float | None = None,
    memory: str | None = None,
    share: Sequence[str | PathLike[str]] = (),
    as_of: str | date | None = None,
    groups: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
    bad_if: str | None = None,
    rerun: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Bisection:
    """Name the release that broke or fixed a case or script, as `firstbad bisect` does."""
    options = _run_options(
        requirements, python, timeout, stall, memory, share, as_of, groups, env, arguments, bad_if
    )
    search = SearchOptions(
        flaky=flaky,
        confidence=confidence,
        pre=pre,
        match=match,
        match_text=match_text,
        compare_output=compare_output,
        tolerance=tolerance,
        metric=metric,
        factor=factor,
        jobs=jobs,
        commits=commits,
        repo=None if repo is None else str(repo),
    )
    with Context(progress or _silent, jobs=1 if metric else jobs, rerun=rerun) as context:
        return commands.bisect(Project(), context, case, options, search, package, (good, bad))


def shrink(
    case: str | PathLike[str],
    output: str | PathLike[str],
    *,
    package: str | None = None,
    good: Given | None = None,
    bad: Given | None = None,
    budget: float = 300,
    jobs: int | None = None,
    flaky: bool = False,
    confidence: float = 0.999,
    pre: bool = False,
    match: Match = "signature",
    match_text: str | None = None,
    requirements: Sequence[str] = (),
    python: str | None = None,
    timeout: float | None = None,
    stall: float | None = None,
    memory: str | None = None,
    share: Sequence[str | PathLike[str]] = (),
    as_of: str | date | None = None,
    groups: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
    bad_if: str | None = None,
    rerun: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Shrunk:
    """Write a smaller script or notebook that shows the same bug, as `firstbad shrink` does."""
    options = _run_options(
        requirements, python, timeout, stall, memory, share, as_of, groups, env, arguments, bad_if
    )
    search = SearchOptions(
        flaky=flaky, confidence=confidence, pre=pre, match=match, match_text=match_text, jobs=jobs
    )
    with Context(progress or _silent, jobs=jobs, rerun=rerun) as context:
        return shrinking.shrink(
            Project(), context, case, options, search, package, (good, bad), Path(output), budget
        )


def _run_options(
    requirements: Sequence[str],
    python: str | None,
    timeout: float | None,
    stall: float | None,
    memory: str | None,
    share: Sequence[str | PathLike[str]],
    as_of: str | date | None,
    groups: Sequence[str],
    env: Mapping[str, str] | None,
    arguments: Sequence[str],
    bad_if: str | None,
) -> RunOptions:
    limits = {"timeout": timeout, "stall": stall, "memory": memory, "share": _texts(share)}
    options = RunOptions.check(requirements, python, limits, as_of)
    return options.running(groups, env, arguments, bad_if)


def _texts(paths: Sequence[str | PathLike[str]]) -> list[str]:
    return [str(paths)] if isinstance(paths, str | PathLike) else [str(path) for path in paths]


def _silent(_: str) -> None:
    return None
