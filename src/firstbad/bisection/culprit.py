"""From a passing and a failing environment to the package, and the release, that parts them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from firstbad.bisection.line import Boundary, Line
from firstbad.bisection.prober import Probe, Prober, StartOver
from firstbad.bisection.question import cutoff
from firstbad.envs.planner import AsOf
from firstbad.envs.request import name_of
from firstbad.model.revisions import ABSENT, Pins, order
from firstbad.results.changes import between
from firstbad.search.boundary import Side
from firstbad.search.subset import minimise

Sides = tuple[str, str]  # a package's version where the case passes, and where it fails


@dataclass(frozen=True)
class Conviction:
    boundary: Boundary  # Its two environments were both run.
    together: dict[str, Sides] = field(default_factory=dict)
    separable: bool = True  # False: the packages could only be moved as one.
    via: dict[str, Sides] = field(default_factory=dict)


class Swaps:
    """Environments that are the passing one with some packages taken from the failing one."""

    def __init__(
        self, prober: Prober, passing: Probe, failing: Probe, skipped: dict[str, str]
    ) -> None:
        self.prober, self.space, self.skipped = prober, prober.space, skipped
        self.passing, self.failing = passing, failing
        self.good, self.bad = prober.pins(passing), prober.pins(failing)
        self.moved = [
            name
            for name in dict.fromkeys([*self.space.axes, *sorted(self.good | self.bad)])
            if order(self.good.get(name, ABSENT)) != order(self.bad.get(name, ABSENT))
        ]
        dates = [probe.trial.spec.request.as_of for probe in (passing, failing)]
        known = [moment for moment in dates if isinstance(moment, datetime)]
        self.as_of: AsOf = max(known) if len(known) == 2 else "today"

    def convict(
        self, searched: Boundary | None = None, suspect: str | None = None
    ) -> list[Conviction]:
        """`searched` is the boundary that the two environments came from, if any."""
        suspect = searched.package if searched else suspect

        def apply(names: frozenset[str], left: int) -> Side:
            return self.prober.side(self._open(self._taken(names)), "swap", left)

        culprits = minimise(self.moved, apply, suspect)
        rest = self._failing_without(culprits.needed, is_searched=searched is not None)
        blamed = self._by_rank(culprits.convicted or culprits.needed, suspect)
        if culprits.convicted:
            conviction = self._narrow_each(
                blamed, self._taken(frozenset(culprits.needed)), searched
            )
        else:
            failing = self._open(self._taken(frozenset(blamed)))
            conviction = Conviction(
                Boundary(blamed[0], self.passing, failing, self._between(blamed[0], searched)),
                together={name: self._sides(name) for name in blamed[1:]},
                separable=False,
            )
        followers = [name for name in culprits.needed if name != blamed[0]]
        is_stuck = conviction.boundary.untested and len(culprits.convicted) < len(culprits.needed)
        if is_stuck and not (searched and searched.package == blamed[0]):
            convictions = self._narrow_with_followers(blamed[0], followers)
        else:
            self.prober.confirm(conviction.boundary.passing, conviction.boundary.failing)
            convictions = [conviction]
        if rest and len(
            (others := Swaps(self.prober, self.passing, rest, self.skipped)).moved
        ) < len(self.moved):
            convictions += others.convict()
        via = {searched.package: self._sides(searched.package)} if searched else {}
        return [
            found
            if via.keys() & {found.boundary.package, *found.together}
            else replace(found, via=via or found.via)
            for found in convictions
        ]

    def _failing_without(self, names: list[str], *, is_searched: bool) -> Probe | None:
        """The swap the other way: the failing end with the culprits put back, if it still fails.

        Then either there is a second cause, or the failure came of overriding pins: mismatched
        binaries crash with the same bare signal as the bug does.
        """
        assert self.prober.failure
        swap = self._open(self._taken(frozenset(names)))
        has_message = ":" in self.prober.failure.example.signature
        is_doubtful = swap.trial.resolution.forced and not (
            has_message or self.failing.trial.resolution.forced
        )
        if is_searched and not is_doubtful:
            return None
        rest = self._open(self._taken(frozenset(self.moved).difference(names)))
        if self.prober.side(rest, "swap") is not Side.BAD:
            return None
        if is_doubtful and self.prober.trusts_overrides:
            self.prober.trusts_overrides = False
            self.prober.context.log(
                "mixtures that override declared pins fail either way; ignoring them"
            )
            raise StartOver
        return rest

    def _narrow_each(self, blamed: list[str], taken: Pins, searched: Boundary | None) -> Conviction:
        """One at a time, with the others held where they fail. The first is left to the last."""
        sides = {}
        for name in reversed(blamed):
            good, bad = self._sides(name)
            ends = {version: self._open(taken | {name: version}) for version in (good, bad)}
            boundary = Boundary(name, ends[good], ends[bad], self._between(name, searched))
            if searched and searched.package == name:
                boundary = replace(boundary, confidence=searched.confidence)
            elif self.prober.side(ends[good], "swap") is Side.GOOD and ABSENT not in (good, bad):
                boundary = self._search(name, ends, partial(self._open_at, taken, name))
            if self.prober.side(ends[good], "swap") is not Side.GOOD:
                # Narrowing the others spoiled this swap; use the one that convicted it.
                whole = self._taken(frozenset(taken))
                boundary = Boundary(
                    name, self._open(whole | {name: good}), self._open(whole), boundary.untested
                )
            self.prober.confirm(boundary.passing, boundary.failing)
            passes, fails = (self.prober.pins(p) for p in (boundary.passing, boundary.failing))
            sides[name] = passes.get(name, ABSENT), fails.get(name, ABSENT)
            taken = taken | {name: sides[name][1]}
        return Conviction(boundary, {name: sides[name] for name in blamed[1:]})

    def _narrow_with_followers(self, leader: str, followers: list[str]) -> list[Conviction]:
        """Where packages load only in a band, walk along it, with the others following by date."""

        def open_version(version: str) -> Probe:
            release = self.space.planner.release(leader, version)
            day = release and release.day
            pins = {k: v for k, v in self.good.items() if k not in followers} | {leader: version}
            for axis in (name for name in followers if name in self.space.axes):
                is_paired = any(self.space.catalog.package(name).pairing for name in (axis, leader))
                by_date = (
                    day and not is_paired and self.space.newest_on(axis, day, self._sides(axis)[0])
                )
                pins[axis] = by_date or self.space.following({leader: version})[axis]
            loose = [name for name in followers if name not in self.space.axes]
            spec = self.space.exactly(pins, cutoff(day) if day else "today", self.bad, loose)
            return self.prober.open(
                spec, f"{leader} {version}, with {', '.join(followers)} to match"
            )

        failing = self._open(self._taken(frozenset([leader, *followers])))
        ends = dict(zip(self._sides(leader), (self.passing, failing), strict=True))
        for name in [key for key in self.skipped if key.startswith(f"{leader} ")]:
            del self.skipped[name]
        found = self._search(leader, ends, open_version)
        return Swaps(self.prober, found.passing, found.failing, self.skipped).convict(found)

    def _search(
        self, name: str, ends: dict[str, Probe], open_version: Callable[[str], Probe]
    ) -> Boundary:
        line = Line(self.prober, name, open_version, ends, self.skipped)
        return line.narrow(*map(line.position, ends))

    def _by_rank(self, names: list[str], suspect: str | None) -> list[str]:
        """Who speaks for a group: the package searched, then one that the user asked for."""
        asked = {*self.space.axes, *map(name_of, self.space.requirements)}
        return sorted(names, key=lambda n: (ABSENT in self._sides(n), n != suspect, n not in asked))

    def _between(self, name: str, searched: Boundary | None) -> list[str]:
        if searched and searched.package == name:
            return searched.untested
        releases = self.space.catalog.releases(name, pre=self.prober.question.pre)
        sides = self._sides(name)
        return [] if ABSENT in sides else between((release.version for release in releases), *sides)

    def _sides(self, name: str) -> Sides:
        return self.good.get(name, ABSENT), self.bad.get(name, ABSENT)

    def _taken(self, names: frozenset[str]) -> Pins:
        return {name: self.bad.get(name, ABSENT) for name in self.moved if name in names}

    def _open_at(self, taken: Pins, name: str, version: str) -> Probe:
        return self._open(taken | {name: version})

    def _open(self, swapped: Pins) -> Probe:
        pins = {name: v for name, v in (self.good | swapped).items() if v != ABSENT}
        for end in (self.passing, self.failing):
            if pins == self.prober.pins(end):
                return end
        changed = [f"{name} {v}" for name, v in swapped.items() if v != self.good.get(name, ABSENT)]
        what = (
            ", ".join(changed)
            if len(changed) <= 2
            else f"{len(changed)} of {len(self.moved)} packages"
        )
        spec = self.space.exactly(dict(sorted(pins.items())), self.as_of, self.good | self.bad)
        return self.prober.open(spec, f"{what} put into the passing environment")
