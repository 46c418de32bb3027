"""Choosing the older releases that a library's first matrix tests."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firstbad.envs.planner import Planner
from firstbad.matrix.library import allowed_range
from firstbad.matrix.library_rows import LibraryRows
from firstbad.model.revisions import PYTHON, Pins, order, series
from firstbad.testing.context import Context

MOST_ROWS = 20
MOST_BETWEEN = 2  # for each dependency


@dataclass
class Span:
    """One range of a dependency, on the oldest Python that it is declared for."""

    name: str
    python: str
    versions: list[str]  # from the oldest that installs


@dataclass(frozen=True)
class VersionChooser:
    own: Sequence[str]  # the library's requirements
    pythons: Sequence[str]
    planner: Planner
    rows: LibraryRows
    context: Context

    def spans(self, names: Sequence[str]) -> list[Span]:
        with self.context.threads() as pool:
            found = list(pool.map(lambda name: list(self._spans_of(name)), names))
        return [span for spans in found for span in spans]

    def oldest_together(self, spans: Sequence[Span]) -> list[Pins]:
        """A row for each Python at which a range starts. Of two that clash, the later moves up."""
        rows = []
        for python in sorted({span.python for span in spans}, key=order):
            here = [span for span in spans if span.python == python]
            pins = {span.name: span.versions[0] for span in here} | {PYTHON: python}
            if self.rows.resolve(pins).failure:
                pins = {PYTHON: python}
                for span in here:
                    fitting = self._from_oldest(span.name, span.versions, pins)
                    pins |= {span.name: fitting[0]} if fitting else {}
            rows.append(pins)
        return rows

    def one_at_a_time(self, spans: Sequence[Span], taken: Sequence[Pins]) -> list[Span]:
        """As many as there is room for: first each oldest release, then some on the way up."""
        room = MOST_ROWS - len(self.pythons) - len(taken)
        chosen = [Span(span.name, span.python, []) for span in spans]
        wishes = [[span.versions[0], *_between(span.versions)] for span in spans]
        for turn in range(1 + MOST_BETWEEN):
            for span, versions in zip(chosen, wishes, strict=True):
                for version in versions[turn : turn + 1]:
                    pins = {span.name: version, PYTHON: span.python}
                    if room > 0 and pins not in taken and not self.rows.resolve(pins).failure:
                        bisect.insort(span.versions, version, key=order)
                        room -= 1
        return [span for span in chosen if span.versions]

    def _spans_of(self, name: str) -> Iterator[Span]:
        seen = []
        for python in self.pythons:
            allowed = allowed_range(name, self.own, python)
            if allowed is None or allowed in seen:
                continue
            target = self.planner.target(python)
            releases = [
                release
                for release in self.planner.catalog.releases(name)
                if release.version in allowed and release.pip_accepts(target) and not release.yanked
            ]
            # Source is worth a try at a bound that someone chose, unless it takes a compiler.
            is_pure = not any(file.is_native for release in releases for file in release.files)
            has_floor = any(clause.operator not in ("<", "<=", "!=") for clause in allowed)
            wheels = [release for release in releases if release.wheels(target)]
            usable = releases if is_pure and (has_floor or not wheels) else wheels
            if versions := self._from_oldest(name, [r.version for r in usable], {PYTHON: python}):
                how = "that installs" if is_pure else "with a wheel"
                self.context.log(f"{name}{allowed}: the oldest {how} on {python} is {versions[0]}")
                seen.append(allowed)
                yield Span(name, python, versions)

    def _from_oldest(self, name: str, versions: list[str], held: Pins) -> list[str]:
        def installs(version: str) -> bool:
            return not self.rows.resolve(held | {name: version}).failure

        # Steps that double, since the newest releases may not fit beside the held ones either.
        failed = -1
        for tried in sorted({min(2**n - 1, len(versions) - 1) for n in range(12) if versions}):
            if installs(versions[tried]):
                first = bisect.bisect_left(versions, True, failed + 1, tried, key=installs)
                return versions[first:]
            failed = tried
        return []


def _between(versions: list[str]) -> list[str]:
    """The last releases of a few series, evenly spread. The newest is left to `latest`."""
    lasts = list({series(version): version for version in versions}.values())[:-1]
    lasts = [version for version in lasts if version != versions[0]]
    places = (len(lasts) * n // (MOST_BETWEEN + 1) for n in range(1, MOST_BETWEEN + 1))
    return list(dict.fromkeys(lasts[place] for place in places)) if lasts else []
