"""Choose the kind of search from what the user knows, and see it through."""

from collections.abc import Callable, Sequence

from firstbad.bisection import from_bounds, from_matrix
from firstbad.bisection.answer import Bisection
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.bounds import AtVersion, Bound, OnDay
from firstbad.bisection.classifier import Contradiction
from firstbad.bisection.describe import FollowUp, build_answer
from firstbad.bisection.other_pythons import OtherPythons
from firstbad.bisection.overlap import Disturbed
from firstbad.bisection.probes import Probes
from firstbad.bisection.space import Space
from firstbad.bisection.times import today
from firstbad.config import values
from firstbad.envs.pythons import PYTHON_SERIES
from firstbad.errors import UsageError, did_you_mean
from firstbad.model.requirements import name_of
from firstbad.model.revisions import PYTHON
from firstbad.results.cells import Cell

MOST_ATTEMPTS = 20


def search(
    probes: Probes,
    package: str | None,
    good: Bound | None,
    bad: Bound | None,
    recorded: Sequence[Cell] = (),
    on_found: Callable[[Attempt, list[Boundary]], None] = lambda *_: None,
    thorough: bool = True,
    follow_up: FollowUp = lambda *_: [],
) -> Bisection:
    """`recorded` are earlier results, which can hint at where to look.

    A search with no ends that is not `thorough` leaves out releases that the matrix does not list.
    """
    factor = choose_factor(probes.space, package, good, bad)

    def find(attempt: Attempt) -> list[Boundary]:
        has_no_ends = good is None and bad is None
        if has_no_ends and factor in probes.space.factors and not probes.options.metric:
            return from_matrix.within_matrix(
                attempt, factor, recorded, any_factor=not package, thorough=thorough
            )
        by_version = good is None or isinstance(good, AtVersion)
        bad_end = bad or (AtVersion(None) if by_version else OnDay(today()))
        bad_end = checked_bound(probes.space, factor, bad_end, "--bad")
        if good is None:
            assert factor
            return from_bounds.outward(attempt, factor, bad_end)
        good_end = checked_bound(probes.space, factor, good, "--good")
        return from_bounds.between_bounds(attempt, factor, good_end, bad_end)

    for n in range(MOST_ATTEMPTS):
        attempt = Attempt(probes, is_first=n == 0)
        try:
            with probes.in_parallel():
                found = find(attempt)
                blamed = {factor, *(name for b in found for name in (b.factor, *b.together))}
                tries_pythons = attempt.followed and PYTHON not in blamed
                pythons = OtherPythons(attempt.followed[-1]).passing() if tries_pythons else []
        except (Contradiction, Disturbed):
            continue
        on_found(attempt, found)
        return build_answer(attempt, found, pythons, follow_up)
    remark = "The same versions keep giving different results, so no release can be named."
    return build_answer(Attempt(probes, remarks=[remark]), [], [], follow_up)


def choose_factor(
    space: Space, package: str | None, good: Bound | None, bad: Bound | None
) -> str | None:
    """The factor to search along, where the ends need one."""
    if package:
        factor = space.axis_for(package)
        if factor != PYTHON and not space.catalog.releases(factor, pre=True):
            hint = f"; {did_you_mean(factor, space.axes)}" if space.axes else ""
            raise UsageError(f"--package: the index has no package named {factor!r}{hint}")
        return factor
    if good is not None and not (isinstance(good, AtVersion) or isinstance(bad, AtVersion)):
        return None
    candidates = space.axes[:1] or list(set(map(name_of, space.requirements)))
    if len(candidates) != 1:
        raise UsageError(
            "say which package to search with --package NAME, or give both --good and --bad as "
            "dates, pins or git revisions"
        )
    return candidates[0]


def checked_bound(space: Space, factor: str | None, bound: Bound, option: str) -> Bound:
    """A version as the index spells it. The newest is the newest that can be installed."""
    if not isinstance(bound, AtVersion):
        return bound
    assert factor
    if factor == PYTHON:
        version = bound.version or next(filter(space.pythons.find, reversed(PYTHON_SERIES)))
        with values.blaming(option):
            return AtVersion(values.python_version(version))
    if bound.version:
        return AtVersion(space.catalog.normalise(factor, bound.version, option))
    target, releases = space.planner.target(), space.catalog.releases(factor)
    usable = [r for r in releases if not (r.yanked or r.why_uninstallable(target))]
    return AtVersion(usable[-1].version if usable else space.catalog.latest(factor, option))
