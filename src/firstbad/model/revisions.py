"""Versions on an axis, and conditions on them."""

from collections.abc import Mapping, Sequence
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

Pins = dict[str, str]

ABSENT = "none"  # the package is not installed
LATEST = "latest"  # its newest final release
PAIRED = "paired"  # the release that its pairing gives for the first axis


@cache
def order(version: str) -> tuple[int, Version]:
    """A sort key, and the test for sameness: 2.9 is 2.9.0."""
    words = {ABSENT: 0, LATEST: 2, PAIRED: 3}
    return (words[version], Version("0")) if version in words else (1, Version(version))


def pins_order(pins: Mapping[str, str]) -> tuple[tuple[str, tuple[int, Version]], ...]:
    return tuple((name, order(version)) for name, version in pins.items())


def series(version: str) -> str:
    """2.9 for 2.9.1."""
    parsed = Version(version)
    return f"{parsed.major}.{parsed.minor}"


@cache
def specifier(condition: str) -> SpecifierSet:
    if condition == "*":
        return SpecifierSet()
    return SpecifierSet(f"=={condition}" if condition[:1].isalnum() else condition)


def satisfies(version: str, condition: str) -> bool:
    """Whether a version meets "none", "*" (any but none), "2.9.0", "2.9.*" or ">=2.9,<3"."""
    if ABSENT in (version, condition) or condition == LATEST:
        return version == condition
    # Until the index has been asked, the latest release is newer than any that is named.
    return specifier(condition).contains("9999" if version == LATEST else version, prereleases=True)


def meets(pins: Mapping[str, str], conditions: Mapping[str, Sequence[str]]) -> bool:
    """Whether every package meets one of the conditions given for it."""
    return all(
        any(satisfies(pins.get(name, ABSENT), condition) for condition in choices)
        for name, choices in conditions.items()
    )


def label(pins: Mapping[str, str]) -> str:
    return " / ".join(pins.values())


def as_requirements(pins: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in pins.items() if version != ABSENT]
