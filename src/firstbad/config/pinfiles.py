"""Requirements and pins as users have them: in a file, or on the command line."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from firstbad.config import markers, values
from firstbad.config.commits import File
from firstbad.config.formats.entries import NAME, Listing, Origin, Parts, from_requirement
from firstbad.config.requirements import Requirements as Requirements
from firstbad.config.requirements import combine, python_of, select
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, PYTHON, Pins, order
from firstbad.text import Log


def read_requirements(
    path: Path,
    *,
    python: str | None,
    default_python: str,
    platform: str | None,
    warn: Log,
    needed: Container[str] | None = None,
) -> Requirements:
    """What a file requires on a platform (None for this machine). "-" is standard input.

    With no `python`, markers are evaluated for the Python nearest to `default_python` that the
    file allows. A fault in the file is an error only if it concerns a package that is `needed`.
    """
    return _evaluate(load_listing(path), python, default_python, platform, warn, needed)


def parse_requirements(
    texts: Sequence[str], *, python: str | None, default_python: str, platform: str | None
) -> Requirements:
    """Arguments such as `a==1,b==2`, `b>=2,<3`, `python==3.11` and `plug==none`."""
    entries, absent = [], {}
    with values.blaming("arguments"):
        for item in (item for text in texts for item in _split_requirements(text)):
            if none := re.fullmatch(rf"({NAME})\s*=={ABSENT}", item, re.IGNORECASE):
                absent[values.package_name(none[1])] = ABSENT
            else:
                entries.append(from_requirement(item, "arguments"))
        if PYTHON in absent:
            values.python_version(ABSENT)
        for entry in entries:
            if entry.origin is Origin.ELSEWHERE:
                raise ValueError(f"{entry.name} is given by address; give its version")
            if entry.name in absent:
                raise ValueError(f"{entry.name} is given both as none and as installed")
    listing = Listing("arguments", entries)
    found = _evaluate(listing, python, default_python, platform, lambda _: None, None)
    return replace(found, pins=found.pins | absent)


def load_listing(path: File, parts: Parts | None = None) -> Listing:
    # The readers import PyYAML and poetry-core, which most commands have no use for.
    from firstbad.config.formats.detect import load

    return load(path, parts)


def split_pins(text: str) -> Iterator[tuple[str, str]]:
    """Each name in `a==1,b[extra]==2`, with whatever follows its `==`."""
    for item in filter(None, re.split(r"[,\s]+(?![^\[]*\])", re.sub(r"\s*==\s*", "==", text))):
        name, equals, version = item.partition("==")
        if not equals:
            raise ValueError(f"expected name==version, found {item!r}")
        yield values.package_name(name.partition("[")[0]), version


def parse_pins(text: str, source: str) -> Pins:
    """Pins from the command line, where an axis may also be `name==none`."""
    pins: Pins = {}
    with values.blaming(source):
        for name, version in split_pins(text):
            if name == PYTHON:
                _add(pins, name, values.python_version(version))
            else:
                _add(pins, name, values.version(version, (ABSENT,)))
    return pins


def _evaluate(
    listing: Listing,
    python: str | None,
    default_python: str,
    platform: str | None,
    warn: Log,
    needed: Container[str] | None,
) -> Requirements:
    own, required = python_of(listing)
    if required and not markers.allows(required, default_python):
        default_python = [*markers.allowed_pythons(required, default_python), default_python][0]
    python = python or own or default_python
    pins, ranges = {}, {}
    for name, entries in select(listing, python, platform, warn, needed).items():
        try:
            version, condition = combine(entries)
        except UsageError:
            if needed is None or name in needed:
                raise
            continue
        if version:
            pins[name] = version
        else:
            ranges[name] = condition
    return Requirements(pins, ranges, own, required)


def _split_requirements(text: str) -> list[str]:
    """A comma or a space starts a new requirement only before a name, and outside brackets."""
    if ";" in text or "@" in text:
        return [text]
    text = re.sub(r"(?<=[<>=])\s+", "", text.strip(", "))
    return list(filter(None, re.split(r"[,\s]+(?=\d*[A-Za-z])(?![^\[]*\])", text)))


def _add(pins: Pins, name: str, version: str) -> None:
    if order(pins.setdefault(name, version)) != order(version):
        raise ValueError(f"{name} is pinned to both {pins[name]} and {version}")
