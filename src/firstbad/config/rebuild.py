"""What to install from an index to get the environment that a file describes."""

import contextlib
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from firstbad.config import markers
from firstbad.config.formats.entries import Entry, Listing, Origin, Role
from firstbad.config.requirements import combine, select
from firstbad.errors import UsageError
from firstbad.model.revisions import Pins
from firstbad.text import Log


def pins_to_install(
    listing: Listing, python: str, warn: Log, is_released: Callable[[str, str], bool]
) -> Pins:
    """For this machine. A package with no exact version is an error."""
    entries = []
    for entry in listing.entries:
        if entry.origin is Origin.NATIVE or not _has_foreign_version(entry):
            entries.append(entry)
        else:
            warn(f"{entry.where}: left out {entry.name}{entry.condition}, which no index can have")
    selected = select(replace(listing, entries=entries), python, None, warn, None)
    if any(entry.role is Role.CONSTRAINT and entry.name not in selected for entry in entries):
        warn(f"{listing.source}: left out the constraints on packages that it does not list")

    pins = {}
    for name, chosen in selected.items():
        version, condition = combine(chosen)
        if version is None:
            found = name if condition == "*" else name + condition
            raise UsageError(
                f"{chosen[0].where}: expected one exact version, found {found!r}; "
                "give a lock file, the output of `pip freeze`, or a date"
            )
        if chosen[0].origin is Origin.CONDA and not is_released(name, version):
            warn(f"{chosen[0].where}: left out conda's {name} {version}, which the index lacks")
        else:
            pins[name] = version
    if not pins:
        raise UsageError(f"{listing.source}: holds no pins for this machine and Python {python}")
    return pins


def all_pins(listing: Listing, python: str) -> Pins:
    """Also those of the groups and extras that are not installed. What is no pin is left out."""
    everything = {entry.name for entry in listing.entries if not entry.unreadable}
    pins = {}
    for name, chosen in select(listing, python, None, lambda _: None, everything).items():
        with contextlib.suppress(UsageError):
            if version := combine(chosen)[0]:
                pins[name] = version
    return pins


def from_elsewhere(listing: Listing, python: str) -> dict[str, str]:
    """The address of each package that is needed here, and is not a release on an index."""
    variables = markers.environment(python, None, listing.default_groups)
    return {
        entry.name: entry.text
        for entry in listing.entries
        if entry.origin is Origin.ELSEWHERE and entry.name and not entry.optional_in
        if markers.holds(entry.marker, variables)
    }


def without_projects(listing: Listing, names: Collection[str]) -> Listing:
    """The user's own projects are installed from the working tree, whatever a file says of them."""

    def is_own(entry: Entry) -> bool:
        is_this_folder = re.fullmatch(r"((-e|--editable)[\s=]*)?(file:)?\./?(\[.*\])?", entry.text)
        return entry.name in names or bool(names and is_this_folder)

    return replace(listing, entries=[entry for entry in listing.entries if not is_own(entry)])


def _has_foreign_version(entry: Entry) -> bool:
    """Linux distributions patch packages, and give them versions such as 0.23ubuntu1."""
    pin = re.fullmatch(r"===?(\d[^*,]*)", entry.condition)
    if not pin:
        return False
    try:
        Version(pin[1])
    except InvalidVersion:
        return True
    return False
