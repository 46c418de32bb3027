"""The search that needs no ends: within the span of the matrix, in either direction."""

from collections.abc import Sequence
from itertools import pairwise

from firstbad.bisection.advice import Remedy, explain
from firstbad.bisection.attempt import Attempt, Boundary
from firstbad.bisection.classifier import Classifier, follow, sample
from firstbad.bisection.narrow import Narrower
from firstbad.bisection.probes import Probe, Probes
from firstbad.bisection.suite import for_each_failure
from firstbad.bisection.swaps import Swaps
from firstbad.bisection.timeline import Timeline, known_versions
from firstbad.model.revisions import ABSENT, between, order
from firstbad.model.runs import FAILURES
from firstbad.results.cells import Cell
from firstbad.results.steps import Step, comparable, find_steps
from firstbad.search.boundary import Side

MOST_UNLISTED = 24


def within_matrix(
    attempt: Attempt, factor: str, recorded: Sequence[Cell], *, any_factor: bool, thorough: bool
) -> list[Boundary]:
    """The ends first; then, as needed, the listed versions, the other axes, and other releases."""
    probes, space = attempt.probes, attempt.probes.space
    usable = [pins for pins in space.combinations if not space.at(pins).skip]
    listed = sorted({pins[factor] for pins in usable or space.combinations} - {ABSENT}, key=order)
    hinted = _hinted_versions(factor, listed, recorded)
    tried: dict[str, Probe] = {}

    def shows_a_change(versions: Sequence[str]) -> bool:
        for version in sorted(versions, key=order):
            tried[version] = probes.at(space.following({factor: version}))
        return _is_mixed(probes, list(tried.values()))

    if shows_a_change([*listed[:1], *listed[-1:], *hinted]) or shows_a_change(listed):
        return _along(attempt, factor, tried)

    others = [probes.at(pins) for pins in space.combinations] if any_factor else []
    everything = list(dict.fromkeys([*tried.values(), *others]))
    if _is_mixed(probes, everything) and (found := _across(attempt, everything)):
        return found

    # A bug often lives in a single release, which the matrix may not list.
    for version in _unlisted_versions(probes, factor, listed, recorded) if thorough else ():
        if shows_a_change([version]):
            return _along(attempt, factor, tried)
    for probe in everything:  # A run beside it may have hidden the change.
        probes.run(probe, alone=True)
    in_order = [tried[version] for version in sorted(tried, key=order)]
    attempt.remarks.append(_never_changes(probes, factor, listed, [*others, *in_order]))
    return []


def _hinted_versions(factor: str, listed: list[str], recorded: Sequence[Cell]) -> list[str]:
    """Earlier results only suggest where to look. Each suggestion is judged like any other."""
    steps = [step for group in comparable(recorded) for step in find_steps(group)]
    versions = {version for step in steps for version in step.moved.get(factor, ())}
    return between(versions, listed[0], listed[-1]) if listed else []


def _unlisted_versions(
    probes: Probes, factor: str, listed: list[str], recorded: Sequence[Cell]
) -> list[str]:
    """Releases within the span that neither the matrix nor results/ covers, evenly thinned."""
    if not listed:
        return []
    current = [cell for cell in recorded if cell.is_judged and not cell.outdated]
    covered = {*listed, *(cell.factors.get(factor) for cell in current)}
    others = set(known_versions(probes, factor, listed)) - covered
    inside = between(others, listed[0], listed[-1])
    return inside[:: len(inside) // (MOST_UNLISTED + 1) + 1]


def _is_mixed(probes: Probes, tried: list[Probe]) -> bool:
    verdicts = set()
    with probes.planning() as expect:
        for n, probe in enumerate(tried):
            expect(other for other in tried[n:] if not other.runs)
            verdicts.add(sample(probes, probe, "survey"))
    return "pass" in verdicts and not verdicts.isdisjoint(FAILURES)


def _follow_one(attempt: Attempt, tried: list[Probe]) -> Classifier | None:
    """Follow the kind of failure that was reported; of several, the newest."""
    reported = {report.verdict for report in attempt.probes.space.case.settings.reports}
    failing = [probe for probe in reversed(tried) if probe.failures]
    for probe in sorted(failing, key=lambda probe: probe.failures[0].verdict not in reported):
        if classifier := follow(attempt.probes, probe):
            attempt.followed.append(classifier)
            return classifier
    return None


def _along(attempt: Attempt, factor: str, tried: dict[str, Probe]) -> list[Boundary]:
    versions = sorted(tried, key=order)
    classifier = _follow_one(attempt, [tried[version] for version in versions])
    if classifier is None:
        attempt.remarks.append("The failures are too rare to search for, or miss --match-text.")
        return []

    def search(attempt: Attempt, classifier: Classifier, _: Probe | None) -> list[Boundary]:
        own = {version: attempt.probes.twin_of(probe) for version, probe in tried.items()}
        return _each_turn(attempt, classifier, factor, own)

    return for_each_failure(attempt, classifier, None, search)


def _each_turn(
    attempt: Attempt, classifier: Classifier, factor: str, tried: dict[str, Probe]
) -> list[Boundary]:
    versions = sorted(tried, key=order)
    sides = {version: classifier.side(tried[version], None) for version in versions}
    for version in (version for version in versions if sides[version] is Side.SKIP):
        attempt.skip(factor, version, tried[version])
    timeline = Timeline.resolved_afresh(attempt.probes, factor, versions)
    narrower, found = Narrower(attempt, classifier, timeline), []
    for pair in pairwise(version for version in versions if sides[version] is not Side.SKIP):
        if sides[pair[0]] is not sides[pair[1]]:
            good_first = pair if sides[pair[0]] is Side.GOOD else reversed(pair)
            found += explain(attempt, narrower.between(*map(timeline.position, good_first)))
    if not found:
        attempt.remarks.append(f"On a closer look, every release of {factor} that was tried fails.")
    return found


def _across(attempt: Attempt, tried: list[Probe]) -> list[Boundary]:
    classifier = _follow_one(attempt, tried)
    if classifier is None:
        return []
    judged = [probe for probe in tried if classifier.side(probe, None) is not Side.SKIP]
    cells = [probe.result.record() for probe in judged if probe.result]
    steps = [step for group in comparable(cells) for step in find_steps(group)]
    turns = [step for step in steps if step.kind != "changed"]
    return [found for step in turns for found in _explain_step(attempt, classifier, step)]


def _explain_step(attempt: Attempt, classifier: Classifier, step: Step) -> list[Boundary]:
    bad = step.failing.factors
    good = (step.before if step.kind == "regression" else step.after).factors
    (factor, span), *others = step.moved.items()
    if others or ABSENT in span:
        ends = attempt.probes.at(good), attempt.probes.at(bad)
        first = Swaps(attempt, classifier, *ends).convict(factor)
        return Remedy(attempt, classifier, *ends).complete([first])
    timeline = Timeline.resolved_afresh(attempt.probes, factor, list(span), held=good)
    positions = timeline.position(good[factor]), timeline.position(bad[factor])
    return explain(attempt, Narrower(attempt, classifier, timeline).between(*positions))


def _never_changes(probes: Probes, factor: str, listed: list[str], tried: list[Probe]) -> str:
    name, platform = probes.space.case.name, probes.space.planner.rules.platform
    place = tried[-1].spec.setup.simulator or f"this machine ({platform})"
    judged = [probe for probe in dict.fromkeys(reversed(tried)) if probe.runs[0].is_judged]
    if not judged:
        return f"{name} could not be run with any versions of the matrix: {tried[-1].summary}."
    span = f", from {factor} {listed[0]} to {listed[-1]}" if len(listed) > 1 else ""
    everywhere = f"all {len(judged)} combinations that could be run{span}"
    if all(probe.always_passes for probe in judged):
        outcome = "ran without a failure" if tried[-1].spec.setup.simulator else "passes"
        return f"{name} never changes on {place}: it {outcome} in {everywhere}."
    if any(probe.always_passes for probe in judged):
        return (
            f"{name} fails in some combinations, but none of them is a plain upgrade or downgrade "
            "of one that passes. Give two of them as --good and --bad."
        )
    return (
        f"{name} never changes on {place}: it fails in {everywhere}, "
        f"the newest with {judged[0].summary}."
    )
