"""Releases as the matrix sees them: an axis may be published under several names."""

from firstbad.config.matrix import Matrix
from firstbad.config.rules import Rules
from firstbad.errors import UsageError
from firstbad.model.revisions import order
from firstbad.results.facts import History
from firstbad.sources.index import Index
from firstbad.sources.releases import Release


class Catalog:
    def __init__(self, index: Index, rules: Rules) -> None:
        self.index, self._rules = index, rules

    def releases(self, name: str, *, pre: bool = False, fresh: bool = True) -> list[Release]:
        names = dict.fromkeys([name, *(s.package for s in self._rules.package(name).successors)])
        found = [
            release
            for published in names
            for release in self.index.releases(published, fresh=fresh)
            if self._rules.published_as(name, release.version) == published
            and (pre or release.is_final)
        ]
        return sorted(found, key=lambda release: order(release.version))

    def history(self, name: str) -> History:
        releases = self.releases(name, fresh=False)
        return History(package=name, dates={r.version: r.day and str(r.day) for r in releases})

    def find(self, name: str, version: str) -> Release | None:
        return self.index.find(self._rules.published_as(name, version), version)

    def latest(self, name: str, where: str) -> str:
        releases = self._require_package(name, where)
        return next((r for r in reversed(releases) if not r.yanked), releases[-1]).version

    def normalise(self, name: str, version: str, where: str) -> str:
        """A version as the index spells it, or an error that starts with where it was written."""
        if release := self.find(name, version):
            return release.version
        versions = [release.version for release in self._require_package(name, where)]
        below = [other for other in versions if order(other) < order(version)]
        above = [other for other in versions if order(other) > order(version)]
        nearest = " or ".join([*below[-1:], *above[:1]])
        raise UsageError(f"{where}: {name} has no release {version}; did you mean {nearest}?")

    def checked(self, matrix: Matrix) -> Matrix:
        """The matrix with every version that it lists looked up on the index."""
        return matrix.with_versions(
            lambda axis, version, key: self.normalise(axis, version, f"matrix.toml: {key}"),
            lambda axis: self.latest(axis, f"matrix.toml: axes.{axis}"),
        )

    def _require_package(self, name: str, where: str) -> list[Release]:
        releases = self.releases(name) or self.releases(name, pre=True)
        if not releases:
            raise UsageError(f"{where}: the index has no package named {name!r}")
        return releases
