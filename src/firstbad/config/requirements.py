"""From the entries of a file to what it requires on one platform and Python."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.config import markers, values
from firstbad.config.formats.entries import NAME, Entry, Listing, Origin, Role
from firstbad.errors import UsageError
from firstbad.model.revisions import PYTHON, Pins, series
from firstbad.text import Log


@dataclass(frozen=True)
class Requirements:
    pins: Pins
    ranges: dict[str, str]  # a condition for each package that has no pin; "*" if it has none
    python: str | None  # such as 3.10 or 3.10.13, if the file allows one series only
    requires_python: str | None  # the condition that the file puts on Python


def python_of(listing: Listing) -> tuple[str | None, str | None]:
    """The one Python that a file names, and the range that it allows."""
    entries = [
        # As a Python, 3.11 means the series, and not 3.11.0.
        replace(entry, condition=re.sub(r"^==(\d+(\.\d+)?)$", r"==\1.*", entry.condition))
        for entry in listing.entries
        if entry.name == PYTHON and (entry.condition or entry.unreadable)
    ]
    if not entries:
        return None, None
    version, required = combine(entries)
    allowed = markers.allowed_pythons(required, near="3.0")
    if version and re.fullmatch(r"3\.\d+\.\d+", version):
        return version, required
    if version:
        return series(version), f"=={series(version)}.*"
    return (allowed[0] if len(allowed) == 1 else None), required


def select(
    listing: Listing, python: str, platform: str | None, warn: Log, needed: Container[str] | None
) -> dict[str, list[Entry]]:
    """The entries that apply, for each package that the file asks an index for."""
    variables = markers.environment(python, platform, listing.default_groups)
    variables["extras"] = listing.extras
    by_name = defaultdict(list)
    for entry in listing.entries:
        try:
            if applying := _applying(entry, variables):
                by_name[entry.name].append(applying)
        except UsageError:
            if needed is None or any(name in needed for name in _mentioned(entry)):
                raise
    by_name.pop(PYTHON, None)
    for entry in by_name.pop("", []):
        if not entry.optional_in:
            warn(f"{entry.where}: left out an editable install, a folder or an address")

    selected = {}
    for name, entries in by_name.items():
        is_needed = needed is not None and name in needed
        log = warn if is_needed or needed is None else lambda _: None
        with_extras = is_needed or (needed is None and listing.includes_extras)
        if not is_needed:
            entries = [entry for entry in entries if entry.origin is not Origin.NATIVE]
        if chosen := _choose(entries, with_extras):
            first = chosen[0]
            if elsewhere := next((e for e in chosen if e.origin is Origin.ELSEWHERE), None):
                log(f"{elsewhere.where}: left out {name}, which is not a release on an index")
                continue
            if first.optional_in and is_needed:
                log(f"{listing.source}: {name} is only in {first.optional_in}, so that is used")
            for entry in (entry for entry in chosen if entry.is_widened):
                log(f"{entry.where}: the choices for {name} are read as {entry.condition}")
            selected[name] = chosen
    return selected


def combine(entries: Sequence[Entry]) -> tuple[str | None, str]:
    """The one version that a package's entries allow, if there is one, and their joint range."""
    joint = SpecifierSet()
    for index, entry in enumerate(entries):
        joint &= _specifier(entry)
        if joint.is_unsatisfiable():
            others = "".join(
                f", with {other.condition} ({other.where})" for other in entries[:index]
            )
            raise UsageError(
                f"{entry.where}: no version of {entry.name} meets {entry.condition}{others}"
            )
    exact = [c.version for c in joint if c.operator == "==" and not c.version.endswith("*")]
    version = next((v for v in exact if joint.contains(v, prereleases=True)), None)
    lower_first = sorted(set(map(str, joint)), key=lambda c: (c[0] not in ">~=", c[0] == "!", c))
    return version and values.version(version), ",".join(lower_first) or "*"


def _applying(entry: Entry, variables: markers.Environment) -> Entry | None:
    if entry.unreadable:
        raise _unreadable(entry)
    try:
        # The older kind of marker is about one extra at a time.
        extras = variables["extras"] or [""]
        if any(markers.holds(entry.marker, variables | {"extra": extra}) for extra in extras):
            return entry
        extra = markers.enabling_extra(entry.marker, variables)
    except (ValueError, KeyError):
        raise UsageError(f"{entry.where}: cannot evaluate the marker {entry.marker!r}") from None
    return replace(entry, optional_in=f"the extra or group {extra!r}") if extra else None


def _choose(entries: list[Entry], with_extras: bool) -> list[Entry]:
    asking = [entry for entry in entries if entry.role is Role.REQUIREMENT]
    chosen = [entry for entry in asking if not entry.optional_in]
    if not chosen and with_extras:
        # Extras are often alternatives, such as "cpu" and "gpu", so only the first is taken.
        chosen = [entry for entry in asking if entry.optional_in == asking[0].optional_in]
    if not chosen:
        return []
    overrides = [entry for entry in entries if entry.role is Role.OVERRIDE]
    return (overrides or chosen) + [entry for entry in entries if entry.role is Role.CONSTRAINT]


def _specifier(entry: Entry) -> SpecifierSet:
    if entry.unreadable:
        raise _unreadable(entry)
    try:
        return SpecifierSet(entry.condition.replace("===", "=="))
    except InvalidSpecifier:
        raise _unreadable(entry) from None


def _unreadable(entry: Entry) -> UsageError:
    text = entry.unreadable or entry.name + entry.condition
    return UsageError(
        f"{entry.where}: expected a requirement such as name==1.2 or name>=1.2, found {text!r:.80}"
    )


def _mentioned(entry: Entry) -> list[str]:
    words = re.findall(NAME, entry.unreadable)
    return [entry.name, *map(canonicalize_name, words)]
