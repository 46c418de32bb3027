"""What to install from an index to get the environment that a file describes."""

import re
from collections.abc import Callable
from dataclasses import replace

from packaging.version import InvalidVersion, Version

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
