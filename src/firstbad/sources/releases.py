"""A package's releases, and which of their files a given Python can use."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from firstbad.model.revisions import series


@dataclass(frozen=True)
class Target:
    """The Python and the platform that an environment is for."""

    python: str
    platform: str
    foreign: bool = False  # resolved from another platform, and never built here


@dataclass(frozen=True)
class File:
    name: str
    uploaded: datetime | None
    size: int

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def is_native(self) -> bool:
        return self.is_wheel and not self.name.endswith("-any.whl")

    def fits(self, target: Target) -> bool:
        try:
            offered = parse_wheel_filename(self.name)[-1]
        except InvalidWheelFilename:
            return False
        return not offered.isdisjoint(_supported(target))


@dataclass(frozen=True)
class Release:
    package: str
    version: str
    files: tuple[File, ...]
    yanked: bool = False
    requires_python: str = ""
    page: str | None = None  # on the index's site

    @property
    def is_final(self) -> bool:
        return not Version(self.version).is_prerelease

    @property
    def uploaded(self) -> datetime | None:
        """Of its first file: wheels for new Pythons are added weeks or years later."""
        return min((file.uploaded for file in self.files if file.uploaded), default=None)

    @property
    def day(self) -> date | None:
        return self.uploaded.astimezone(UTC).date() if self.uploaded else None

    @property
    def pythons(self) -> SpecifierSet:
        try:
            return SpecifierSet(self.requires_python)
        except InvalidSpecifier:
            return SpecifierSet()

    def needs_building(self, target: Target) -> bool:
        return not self.wheels(target) and not self.why_uninstallable(target)

    def wheels(self, target: Target) -> list[File]:
        return [file for file in self.files if file.fits(target)]

    def pip_accepts(self, target: Target) -> bool:
        """Unlike uv, pip also honours an upper bound on Python."""
        newest_patch = f"{series(target.python)}.99"
        return not self.why_uninstallable(target) and self.pythons.contains(newest_patch)

    def why_uninstallable(self, target: Target) -> str | None:
        """Why it cannot be installed, where the index alone shows that."""
        wanted = self.pythons
        # uv ignores upper bounds on Python, so only a lower bound rules a release out.
        if any(s.operator in (">=", ">", "~=") and _is_above(s.version, target) for s in wanted):
            return f"needs Python {wanted}"
        if all(file.is_wheel for file in self.files) and not self.wheels(target):
            return f"has no wheel for Python {target.python} on {target.platform}, and no source"
        return None


def end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), UTC)


def _is_above(bound: str, target: Target) -> bool:
    return Version(bound).release[:2] > Version(target.python).release[:2]


MACOS = (15, 0)  # The macOS that environments are resolved for from elsewhere.
GLIBC = 28


@cache
def _supported(target: Target) -> frozenset[tags.Tag]:
    python = Version(target.python).release[:2]
    system, _, chip = target.platform.partition("-")
    if system == "macos":
        platforms = list(tags.mac_platforms(MACOS if target.foreign else None, chip))
    elif target.foreign:
        names = ["1", "2010", "2014", *(f"_2_{minor}" for minor in range(5, GLIBC + 1))]
        platforms = [f"manylinux{name}_{chip}" for name in names]
    else:
        platforms = list(tags.platform_tags())
    interpreter = f"cp{python[0]}{python[1]}"
    abis = [interpreter + ("m" if python < (3, 8) else "")]
    return frozenset(tags.cpython_tags(python, abis, platforms)).union(
        tags.compatible_tags(python, interpreter, platforms)
    )
