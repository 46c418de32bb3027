"""Poetry's and conda's ranges, such as `^2.9`, `2.9.*` and `~2.9 || ~2.12`, in PEP 440."""

import contextlib
from itertools import pairwise

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from poetry.core.constraints.version import Version, VersionRangeConstraint, parse_constraint

from firstbad.config.formats.entries import Entry


def from_constraint(name: str, constraint: str, where: str) -> Entry:
    with contextlib.suppress(InvalidSpecifier):
        return Entry(where, name, str(SpecifierSet(constraint)))
    try:
        ranges = parse_constraint(constraint).flatten()
        first, last = ranges[0], ranges[-1]
    except (ValueError, IndexError):
        return Entry(where, name, unreadable=f"{name} {constraint}")
    if first.min and first.min == last.max:
        return Entry(where, name, f"=={first.min}")
    clauses = []
    if first.min:
        clauses.append(f"{'>=' if first.include_min else '>'}{_plain(first.min)}")
    if last.max:
        clauses.append(f"{'<=' if last.include_max else '<'}{_plain(last.max)}")
    # PEP 440 has no "or", so alternatives become one range with exclusions.
    gaps = [_exclusions(below, above) for below, above in pairwise(ranges)]
    clauses += [clause for gap in gaps for clause in gap or ()]
    return Entry(where, name, ",".join(clauses), is_widened=None in gaps)


def _exclusions(below: VersionRangeConstraint, above: VersionRangeConstraint) -> list[str] | None:
    """The clauses that rule out what lies between two ranges, if there are such clauses."""
    assert below.max and above.min
    if below.max == above.min:
        return [f"!={below.max}"]
    if below.include_max or not above.include_min:
        return None
    start, end = below.max, above.min
    if start.major == end.major and not (start.patch or end.patch):
        return [f"!={start.major}.{n}.*" for n in range(start.minor or 0, end.minor or 0)]
    if not (start.minor or start.patch or end.minor or end.patch):
        return [f"!={major}.*" for major in range(start.major, end.major)]
    return None


def _plain(version: Version) -> str:
    """Poetry writes the ends of `2.9.*` as 2.9.dev0 and 2.10.dev0."""
    return version.to_string().removesuffix(".dev0")
