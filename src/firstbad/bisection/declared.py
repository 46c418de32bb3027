"""The search that needs no ends: within the span of the matrix, in either direction."""

from collections.abc import Sequence
from itertools import pairwise

from firstbad.bisection.culprit import Conviction
from firstbad.bisection.ground import Ground
from firstbad.bisection.prober import Probe
from firstbad.model.revisions import ABSENT, order
from firstbad.model.runs import FAILURES, JUDGED
from firstbad.results.cells import Cell
from firstbad.results.changes import between
from firstbad.results.steps import Step, comparable, find_steps
from firstbad.search.boundary import Side
from firstbad.testing.judge import judge

MOST_UNLISTED = 24


def within_matrix(
    ground: Ground, package: str, recorded: Sequence[Cell], *, any_axis: bool
) -> list[Conviction]:
    """The ends first; then, as needed, the listed versions, the other axes, and other releases."""
    space = ground.space
    listed = sorted({pins[package] for pins in space.combinations()} - {ABSENT}, key=order)
    # Earlier results only suggest where to look. Each suggestion is judged here like any other.
    hinted = {
        cell.pins[package]
        for group in comparable(recorded)
        for step in find_steps(group)
        for cell in (step.before, step.after)
        if package in step.moved
        and listed
        and order(listed[0]) <= order(cell.pins[package]) <= order(listed[-1])
    }
    probes: dict[str, Probe] = {}
    for versions in ({*listed[:1], *listed[-1:], *hinted}, {*listed, *hinted}):
        ordered = sorted(versions, key=order)
        probes = {version: ground.at(space.following({package: version})) for version in ordered}
        if _is_mixed(ground, list(probes.values())):
            return _along(ground, package, probes)

    everything = [ground.at(pins) for pins in space.combinations()] if any_axis else []
    everything = list(dict.fromkeys([*probes.values(), *everything]))
    if _is_mixed(ground, everything) and (convictions := _across(ground, everything)):
        return convictions

    # A bug often lives in a single release, which the matrix may not list.
    for version in _unlisted(ground, package, listed, recorded):
        probes[version] = ground.at(space.following({package: version}))
        everything.append(probes[version])
        if _is_mixed(ground, list(probes.values())):
            return _along(ground, package, {v: probes[v] for v in sorted(probes, key=order)})
    ground.remarks.append(_never_changes(ground, package, listed, list(dict.fromkeys(everything))))
    return []


def _unlisted(
    ground: Ground, package: str, listed: list[str], recorded: Sequence[Cell]
) -> list[str]:
    """Releases within the span that neither the matrix nor results/ covers, evenly thinned."""
    covered = {*listed, *(c.pins.get(package) for c in recorded if c.is_judged and not c.outdated)}
    releases = ground.space.catalog.releases(package, pre=ground.prober.question.pre)
    others = [release.version for release in releases if release.version not in covered]
    inside = between(others, listed[0], listed[-1]) if listed else []
    return inside[:: len(inside) // (MOST_UNLISTED + 1) + 1]


def _is_mixed(ground: Ground, probes: list[Probe]) -> bool:
    verdicts = {ground.prober.glance(probe, "survey") for probe in probes}
    return "pass" in verdicts and not verdicts.isdisjoint(FAILURES)


def _follow_one(ground: Ground, probes: list[Probe]) -> bool:
    """Follow the kind of failure that was reported; of several, the newest."""
    reported = {report.verdict for report in ground.space.case.settings.reports}
    verdicts = {probe: ground.prober.glance(probe, "survey") for probe in reversed(probes)}
    failing = [probe for probe, verdict in verdicts.items() if verdict in FAILURES]
    failing.sort(key=lambda probe: verdicts[probe] not in reported)
    return any(map(ground.prober.follow, failing))


def _along(ground: Ground, package: str, probes: dict[str, Probe]) -> list[Conviction]:
    if not _follow_one(ground, list(probes.values())):
        ground.remarks.append(
            "No failure in the matrix recurs often enough to follow, or matches the text."
        )
        return []
    sides = {version: ground.prober.side(probe, None) for version, probe in probes.items()}
    for version in (version for version, side in sides.items() if side is Side.SKIP):
        ground.skipped[f"{package} {version}"] = probes[version].summary
    line = ground.line(package, list(probes))
    convictions: list[Conviction] = []
    for pair in pairwise(version for version, side in sides.items() if side is not Side.SKIP):
        if sides[pair[0]] is not sides[pair[1]]:
            good, bad = pair if sides[pair[0]] is Side.GOOD else reversed(pair)
            convictions += ground.convict(line.narrow(line.position(good), line.position(bad)))
    if not convictions:
        ground.remarks.append(f"On a closer look, every release of {package} that was tried fails.")
    return convictions


def _across(ground: Ground, probes: list[Probe]) -> list[Conviction]:
    if not _follow_one(ground, probes):
        return []
    judged = [probe for probe in probes if ground.prober.side(probe, None) is not Side.SKIP]
    cells = [judge(probe.first, probe.case, runs=1) for probe in judged]
    steps = [step for group in comparable(cells) for step in find_steps(group)]
    return [found for step in steps if step.kind != "changed" for found in _explain(ground, step)]


def _explain(ground: Ground, step: Step) -> list[Conviction]:
    good, bad = (
        (step.before, step.after) if step.kind == "regression" else (step.after, step.before)
    )
    (axis, span), *others = step.moved.items()
    if others or ABSENT in span:
        return ground.swaps(ground.at(good.pins), ground.at(bad.pins)).convict(suspect=axis)
    line = ground.line(axis, list(span), held=good.pins)
    return ground.convict(
        line.narrow(line.position(good.pins[axis]), line.position(bad.pins[axis]))
    )


def _never_changes(ground: Ground, package: str, listed: list[str], probes: list[Probe]) -> str:
    name, platform = ground.space.case.name, ground.prober.context.machine.platform
    judged = [probe for probe in probes if probe.outcomes[0].verdict in JUDGED]
    if not judged:
        return f"{name} could not be judged anywhere in the matrix: {probes[-1].summary}."
    passes = [all(outcome.verdict == "pass" for outcome in probe.outcomes) for probe in judged]
    span = f", from {package} {listed[0]} to {listed[-1]}" if len(listed) > 1 else ""
    tried = f"all {len(judged)} combinations that were judged{span}"
    if all(passes):
        return f"{name} never changes on this machine ({platform}): it passes in {tried}."
    if any(passes):
        return f"{name} passes and fails only in combinations that cannot be compared."
    return (
        f"{name} never changes on this machine ({platform}): it fails in {tried}, "
        f"the newest with {judged[-1].summary}."
    )
