"""Releases as the matrix sees them: an axis may be published under several names."""

from packaging.version import Version

from firstbad.config.matrix import Matrix, Package
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, LATEST, PAIRED, order, satisfies
from firstbad.results.facts import History
from firstbad.sources.index import Index
from firstbad.sources.releases import Release


class Catalog:
    def __init__(self, index: Index, matrix: Matrix | None) -> None:
        self.index, self._matrix = index, matrix

    def package(self, name: str) -> Package:
        return self._matrix.package(name) if self._matrix else Package()

    def published_as(self, name: str, version: str) -> str:
        for successor in self.package(name).successors:
            if any(satisfies(version, condition) for condition in successor.versions):
                return successor.package
        return name

    def releases(self, name: str, *, pre: bool = False, fresh: bool = True) -> list[Release]:
        names = dict.fromkeys([name, *(s.package for s in self.package(name).successors)])
        found = [
            release
            for published in names
            for release in self.index.releases(published, fresh=fresh)
            if self.published_as(name, release.version) == published and (pre or release.is_final)
        ]
        return sorted(found, key=lambda release: order(release.version))

    def history(self, name: str) -> History:
        releases = self.releases(name, fresh=False)
        return History(package=name, dates={r.version: r.day and str(r.day) for r in releases})

    def find(self, name: str, version: str) -> Release | None:
        return self.index.find(self.published_as(name, version), version)

    def require(self, name: str, version: str, where: str) -> Release:
        """The release that a user means, or an error that starts with where they wrote it."""
        if version != LATEST and (release := self.find(name, version)):
            return release
        releases = self.releases(name) or self.releases(name, pre=True)
        if not releases:
            raise UsageError(f"{where}: the index has no package named {name!r}")
        if version == LATEST:
            return next((r for r in reversed(releases) if not r.yanked), releases[-1])
        below = [r.version for r in releases if Version(r.version) < Version(version)]
        above = [r.version for r in releases if Version(r.version) > Version(version)]
        nearest = " or ".join([*below[-1:], *above[:1]])
        raise UsageError(f"{where}: {name} has no release {version}; did you mean {nearest}?")

    def spell(self, name: str, version: str, where: str) -> str:
        """A version as the index spells it: 2.9.0 for 2.9, and a number for `latest`."""
        return (
            version if version in (ABSENT, PAIRED) else self.require(name, version, where).version
        )

    def concrete(self, matrix: Matrix) -> Matrix:
        """The matrix with every listed version checked against the index and spelled its way."""

        def spelled(axes: dict[str, list[str]], key: str) -> dict[str, list[str]]:
            return {
                axis: [self.spell(axis, v, f"matrix.toml: {key}.{axis}") for v in versions]
                for axis, versions in axes.items()
            }

        def paired(axis: str, package: Package) -> Package:
            where = f"matrix.toml: packages.{axis}.pairing"
            pairing = {k: self.spell(axis, v, where) for k, v in package.pairing.items()}
            return package.model_copy(update={"pairing": pairing})

        return matrix.model_copy(
            update={
                "axes": spelled(matrix.axes, "axes"),
                "include": [spelled(a, f"include[{n}]") for n, a in enumerate(matrix.include)],
                "packages": {axis: paired(axis, p) for axis, p in matrix.packages.items()},
            }
        )
