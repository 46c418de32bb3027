"""A date as an end. Someone who installed on that day got one of several environments."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from firstbad.bisection.probes import Probe, Probes
from firstbad.bisection.times import cutoff
from firstbad.errors import UsageError
from firstbad.model.revisions import order, packages
from firstbad.sources.releases import Release, end_of

MOST_ALTERNATIVES = 30


def environments_on(probes: Probes, day: date, names: Sequence[str]) -> Iterator[Probe]:
    """The one at the end of the day, in UTC, and then each other that was to be had that day."""
    last = probes.open(probes.space.as_of(cutoff(day), names), f"an install on {day}")
    yield last
    seen = [probes.pins(last)]
    for probe in _alternatives(probes, last, day, names):
        is_new = not probes.resolution(probe).failure and probes.pins(probe) not in seen
        if is_new and len(seen) <= MOST_ALTERNATIVES:
            seen.append(probes.pins(probe))
            yield probe


def _alternatives(probes: Probes, last: Probe, day: date, names: Sequence[str]) -> Iterator[Probe]:
    space, installed = probes.space, packages(probes.pins(last))
    start, end = end_of(day - timedelta(days=1)), end_of(day)
    releases = [release for name in installed for release in space.catalog.releases(name)]

    def was_newest(release: Release) -> bool:
        is_newer = order(release.version) > order(installed[space.axis_for(release.package)])
        return is_newer and release.day is not None and release.day <= day

    moments = {
        max(file.uploaded for file in release.files if file.uploaded and file.uploaded < end)
        for release in releases
        if release.day == day and not release.yanked
    }
    for moment in [start, *(m + timedelta(seconds=1) for m in sorted(moments))] if moments else ():
        with contextlib.suppress(UsageError):  # An axis may have had no release yet.
            name = f"an install on {moment:%Y-%m-%d at %H:%M} UTC"
            yield probes.open(space.as_of(moment, names), name)
    # A release that was yanked later is missing from every resolution by date.
    for release in reversed(releases):
        if release.yanked and was_newest(release):
            spec = last.spec.requesting(prefer={release.package: release.version})
            yanked = f"{release.package} {release.version}, since yanked"
            yield probes.open(spec, f"an install on {day}, with {yanked}")
