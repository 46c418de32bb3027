"""Searches that start from what the user says: one end or two."""

from datetime import date

from firstbad.bisection.culprit import Conviction
from firstbad.bisection.ground import Ground
from firstbad.bisection.line import Line
from firstbad.bisection.prober import Probe
from firstbad.bisection.question import End
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, order
from firstbad.search.boundary import Side


def between_ends(ground: Ground, package: str | None, good: End, bad: End) -> list[Conviction]:
    if isinstance(good, str) and isinstance(bad, str) and package:
        if order(good) == order(bad):
            raise UsageError(f"--good and --bad are both {good}; expected two different releases")
        line = ground.line(package, [good, bad])
        ends = line.position(good), line.position(bad)
        if not _ends_hold(ground, *map(line.probe, ends)):
            return []
        return ground.convict(line.narrow(*ends))

    passing, failing = _open(ground, package, good, bad), _open(ground, package, bad, good)
    if not _ends_hold(ground, passing, failing):
        return []
    swaps = ground.swaps(passing, failing)
    ground.prober.context.log(f"{len(swaps.moved)} packages differ between the ends")
    return swaps.convict(suspect=package)


def outward(ground: Ground, package: str, bad: End) -> list[Conviction]:
    """From one bad version, to the release that brought the failure and the one that fixed it."""
    prober = ground.prober
    if isinstance(bad, str):
        line, version = ground.line(package, [bad]), bad
    else:
        start = _open(ground, package, bad, bad)
        pins = prober.pins(start)
        if package not in pins:
            reason = start.trial.resolution.failure or f"it does not install {package}"
            raise UsageError(f"--bad: {reason}")

        def open_version(version: str) -> Probe:
            spec = ground.space.exactly(pins | {package: version}, "today")
            return prober.open(spec, f"{package} {version}")

        version = pins[package]
        line = Line(prober, package, open_version, {version: start}, ground.skipped)

    at = line.position(version)
    if not prober.follow(line.probe(at)):
        ground.remarks.append(_does_not_fail(ground, line.probe(at)))
        return []
    convictions: list[Conviction] = []
    for newer in (False, True):
        if boundary := line.outward(at, newer=newer):
            convictions += ground.convict(boundary)
        elif newer:
            later = f"no release that was tried passes, up to {line.versions[-1]}"
            later = f"{version} is the newest release" if version == line.versions[-1] else later
            ground.remarks.append(f"No fix was found in {package}: {later}.")
        else:
            ground.remarks.append(
                f"No release of {package} before {version} was found to pass, back to "
                f"{line.versions[0]}: it may never have worked, or the cause is another package."
            )
    return convictions


def _open(ground: Ground, package: str | None, end: End, other: End) -> Probe:
    space = ground.space
    if isinstance(end, str):
        assert package
        return ground.at(space.following({package: end}))
    if isinstance(end, date):
        names = [package] if package else []
        if isinstance(other, dict) and not (names or space.requirements):
            names = [name for name, version in other.items() if version != ABSENT]
        return ground.prober.open(space.on(end, names), f"as of {end}")
    pins = space.by_axis(end)
    if space.axes and pins.keys() <= set(space.axes):
        return ground.at(space.following(pins))
    if space.axes and space.axes[0] not in pins:
        pins = space.following(pins)
    as_of = space.setup.as_of
    if as_of == "release" and not (space.axes or package in pins):
        as_of = "today"
    lead = space.axes[0] if space.axes else package
    pins = dict(sorted(pins.items(), key=lambda pin: pin[0] != lead))
    shown = ", ".join(f"{name} {version}" for name, version in list(pins.items())[:2])
    more = f" and {len(pins) - 2} more pins" if len(pins) > 2 else ""
    return ground.prober.open(space.exactly(pins, as_of), shown + more)


def _ends_hold(ground: Ground, good: Probe, bad: Probe) -> bool:
    prober = ground.prober
    if prober.question.compare_output:
        prober.reference = prober.run(good)[0].output
    fails = prober.follow(bad)
    if fails and prober.side(good, "good end") is Side.GOOD:
        return True
    passes = not fails and prober.glance(good, "good end") == "pass"
    both = f"{good.name} gives {good.summary}; {bad.name} gives {bad.summary}."
    if passes and all(outcome.verdict == "pass" for outcome in bad.outcomes):
        same = " They are the same environment." if prober.pins(good) == prober.pins(bad) else ""
        remark = f"Both ends pass: {both}{same} {_advice(ground)}"
    elif passes:
        remark = _does_not_fail(ground, bad)
    elif good.side is Side.BAD:
        remark = f"Both ends fail: {both} Give only --bad to look further back."
    elif not fails and bad.outcomes[0].verdict == "pass" and good.outcomes[0].signature:
        remark = f"The good end does not pass, and the bad end does: {both} Are they swapped?"
    else:
        remark = f"The good end does not pass: {both}"
    ground.remarks.append(remark)
    return False


def _does_not_fail(ground: Ground, bad: Probe) -> str:
    seen = f"{bad.name} gives {bad.summary}."
    if (
        len({outcome.verdict for outcome in bad.outcomes}) > 1
        and not ground.prober.question.match_text
    ):
        return f"The bad end fails too seldom to follow: {seen}"
    if bad.outcomes[0].verdict == "pass":
        return f"The bad end does not fail: {seen} {_advice(ground)}"
    if bad.outcomes[0].ended_by and ground.prober.question.match_text:
        return f"The bad end's failure does not match --match-text: {seen}"
    return f"The bad end cannot be judged: {seen}"


def _advice(ground: Ground) -> str:
    rare = "" if ground.prober.flaky else "If it fails only now and then, add --flaky. "
    return f"{rare}A bug is often fixed one release later, so give a version that fails as --bad."
