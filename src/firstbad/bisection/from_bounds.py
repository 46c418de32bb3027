"""Searches that start from what the user says: one end or two."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from firstbad.bisection.advice import Remedy, explain
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.bounds import AtMoment, AtVersion, Bound, OnDay, Pinned
from firstbad.bisection.by_metric import MetricSearch
from firstbad.bisection.classifier import Classifier, follow, sample
from firstbad.bisection.days import environments_on
from firstbad.bisection.diagnosis import some_of, why_no_search, why_not_followed, why_unchanged
from firstbad.bisection.narrow import Narrower
from firstbad.bisection.other_pythons import OtherPythons
from firstbad.bisection.pinned import missing_pins, open_pinned
from firstbad.bisection.probes import Probe, Probes
from firstbad.bisection.suite import for_each_failure, ignore_old_failures, ignored_tests
from firstbad.bisection.swaps import Swaps, convict
from firstbad.bisection.timeline import Timeline
from firstbad.bisection.times import cutoff
from firstbad.envs.planner import Day
from firstbad.errors import UsageError
from firstbad.model.revisions import PYTHON, Pins, packages
from firstbad.model.runs import FAILURES
from firstbad.search.boundary import Side
from firstbad.text import counted


def between_bounds(attempt: Attempt, factor: str | None, good: Bound, bad: Bound) -> list[Boundary]:
    probes = attempt.probes
    if (bounds := _two_different(attempt, factor, good, bad)) is None:
        return []
    good, bad = bounds
    versions = [end.version for end in (good, bad) if isinstance(end, AtVersion) and end.version]
    last_good: list[Probe] = []

    def find_cause(
        attempt: Attempt, classifier: Classifier, passing: Probe | None
    ) -> list[Boundary]:
        if factor and len(versions) == 2:
            timeline = Timeline.resolved_afresh(attempt.probes, factor, versions)
            good_at, bad_at = map(timeline.position, versions)
            searched = Narrower(attempt, classifier, timeline).between(good_at, bad_at)
            last_good.append(searched.passing)
            return [convict(attempt, searched)]
        assert passing
        swaps = Swaps(attempt, classifier, passing, classifier.origin)
        differences = counted(len(swaps.moved), "version")
        probes.log(f"{passing.name} and {classifier.origin.name} differ in {differences}")
        return [swaps.convict(factor)]

    if probes.options.metric:
        low = next(_environments(probes, factor, "--good", good, bad))
        high = next(_environments(probes, factor, "--bad", bad, good))
        return MetricSearch(attempt, probes.options.metric).between(low, high, find_cause, factor)
    ends = _check_ends(attempt, factor, good, bad)
    if ends is None:
        return []
    passing, classifier = ends
    failing = classifier.origin
    found = for_each_failure(attempt, classifier, passing, find_cause)
    if not found:
        return []
    # The advice should go back no further than it must.
    nearest = probes.twin_of(last_good[-1]) if last_good else passing
    probes.run(nearest)
    passing = nearest if any(run.passed for run in nearest.runs) else passing
    return Remedy(attempt, classifier, passing, failing).complete(found, factor)


def at_bounds(
    attempt: Attempt, factor: str | None, good: Bound, bad: Bound
) -> tuple[Probe, Classifier] | None:
    """The two ends, checked as for a search, but with nothing tried between them."""
    bounds = _two_different(attempt, factor, good, bad)
    return _check_ends(attempt, factor, *bounds) if bounds else None


def outward(attempt: Attempt, factor: str, bad: Bound) -> list[Boundary]:
    """From one bad version, to the release that brought the failure and the one that fixed it."""
    probes = attempt.probes
    bads = partial(_environments, probes, factor, "--bad", bad, bad)

    def search(attempt: Attempt, classifier: Classifier, _: object = None) -> list[Boundary]:
        return _both_ways(attempt, classifier, factor, bad)

    if probes.options.metric:
        return MetricSearch(attempt, probes.options.metric).outward(next(bads()), search)
    classifier = _follow_first(attempt, bads())
    if classifier is None:
        attempt.remarks += why_not_followed(probes, next(bads()))
        return []
    return for_each_failure(attempt, classifier, None, search)


def _both_ways(attempt: Attempt, classifier: Classifier, factor: str, bad: Bound) -> list[Boundary]:
    probes = attempt.probes
    failing = classifier.origin
    pins = probes.pins(failing)
    if factor not in pins:
        raise UsageError(f"--bad: {failing.name} does not install {factor}")
    version = pins[factor]

    def with_the_rest_held(version: str) -> Probe:
        spec = probes.space.exactly(pins | {factor: version}, Day.TODAY)
        return probes.open(spec, f"{factor} {version}")

    if isinstance(bad, AtVersion):
        timeline = Timeline.resolved_afresh(probes, factor, [version])
    else:
        timeline = Timeline(probes, factor, with_the_rest_held, {version: failing})
    narrower, found = Narrower(attempt, classifier, timeline), []
    oldest, newest = timeline.versions[0], timeline.versions[-1]
    which = "that is installed here" if factor == PYTHON else "release"
    for newer in (False, True):
        if boundary := narrower.outward(timeline.position(version), newer=newer):
            found += explain(attempt, boundary, failing)
        elif not newer and probes.options.metric:
            attempt.remarks.append(
                f"No release of {factor} before {version} was found to take clearly less "
                f"{probes.options.metric}, back to {oldest}. The cause may be another package, or "
                "a release after that one."
            )
        elif not newer:
            attempt.remarks.append(
                f"No release of {factor} before {version} was found to pass, back to {oldest}. The "
                "script may never have worked, or the cause may be another package."
            )
        elif version == newest:
            attempt.remarks.append(
                f"No fix was found in {factor}: {version} is the newest {which}."
            )
        else:
            better = "does clearly better" if probes.options.metric else "passes"
            attempt.remarks.append(
                f"No fix was found in {factor}: no later release that was tried {better}, up to "
                f"{newest}."
            )
    return found


def _two_different(
    attempt: Attempt, factor: str | None, good: Bound, bad: Bound
) -> tuple[Bound, Bound] | None:
    """The ends as they are to be run. Otherwise a remark says why they cannot differ."""
    if isinstance(good, AtVersion) and good == bad:
        raise UsageError(f"--good and --bad are both {good.version}; expected two releases")
    if isinstance(good, OnDay) and good == bad:  # It broke during that day.
        good = OnDay(good.day - timedelta(days=1))
    if isinstance(good, AtMoment) and good == bad:
        raise UsageError(f"--good and --bad are both {good.name}; expected two different times")
    good, bad = _completed(attempt, factor, good, bad)
    if remarks := why_unchanged(attempt.probes, factor, good, bad):
        attempt.remarks[:0] = remarks
        return None
    return good, bad


def _completed(
    attempt: Attempt, factor: str | None, good: Bound, bad: Bound
) -> tuple[Bound, Bound]:
    """The ends, with whatever else the project's code needs today."""
    probes = attempt.probes

    def completed(end: Bound, other: Bound, theirs: Callable[[], Pins]) -> Bound:
        if not (isinstance(end, Pinned) and end.name):
            return end
        if not (end.is_from_git or probes.space.case.checkouts):
            return end
        missing = missing_pins(probes, factor, end, theirs())
        # What neither end lists, such as pytest, is no news.
        listed = other.pins if isinstance(other, Pinned) else missing
        borrowed = tuple(name for name in missing if name in listed and name not in end.spare)
        if borrowed:
            attempt.remarks.append(
                f"Packages that are needed today were added to {end.name}, at the versions of the "
                f"other end: {some_of([f'{name} {missing[name]}' for name in borrowed])}."
            )
        return replace(end, pins=end.pins | missing, borrowed=borrowed)

    bad = completed(bad, good, lambda: good.pins if isinstance(good, Pinned) else {})
    failing = partial(_environments, probes, factor, "--bad", bad, good)
    return completed(good, bad, lambda: probes.pins(next(failing()))), bad


def _check_ends(
    attempt: Attempt, factor: str | None, good: Bound, bad: Bound
) -> tuple[Probe, Classifier] | None:
    """A passing environment and the failure to follow. Otherwise a remark says what went wrong."""
    probes = attempt.probes
    goods = partial(_environments, probes, factor, "--good", good, bad)
    bads = partial(_environments, probes, factor, "--bad", bad, good)
    classifier = None
    with probes.planning() as expect:
        ends = next(goods()), next(bads())
        expect(reversed(ends))
        ignore_old_failures(attempt, *ends)
        for passing in goods():
            if probes.options.compare_output:  # What counts as a failure depends on the good end.
                probes.expect_output_of(passing)
                classifier = _follow_first(attempt, bads())
            elif (classifier := classifier or _follow_first(attempt, bads())) is None:
                break
            if classifier and classifier.side(passing, "start") is Side.GOOD:
                attempt.remarks += ignored_tests(probes, passing)
                return passing, classifier
    attempt.remarks += why_no_search(probes, next(goods()), next(bads()), classifier, good)
    return None


def _follow_first(attempt: Attempt, candidates: Iterable[Probe]) -> Classifier | None:
    for n, probe in enumerate(candidates):
        is_worth_following = n == 0 or sample(attempt.probes, probe, "same day") in FAILURES
        if is_worth_following and (classifier := follow(attempt.probes, probe)):
            attempt.followed.append(classifier)
            OtherPythons(classifier).prepare()
            return classifier
    return None


def _environments(
    probes: Probes, factor: str | None, option: str, bound: Bound, other: Bound
) -> Iterator[Probe]:
    """What a bound may stand for, the likeliest first. Only a date has several meanings."""
    space = probes.space
    names = [factor] if factor else []  # to be installed as of a date
    if isinstance(other, Pinned) and not (names or space.requirements):
        names = list(packages(other.pins))
    match bound:
        case AtVersion(version):
            assert factor and version
            yield probes.at(space.following({factor: version}))
        case OnDay(day):
            yield from environments_on(probes, day, names)
        case AtMoment(moment, name):
            yield probes.open(space.as_of(cutoff(moment), names), f"an install at {name}")
        case Pinned():
            probe = open_pinned(probes, factor, bound)
            probe.name = probes.file_names.get(option, probe.name)
            yield probe
