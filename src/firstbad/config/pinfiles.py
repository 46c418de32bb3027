"""Pins as users have them: `a==1,b==2`, `pip freeze` output, pylock.toml and uv.lock."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement

from firstbad.config import values
from firstbad.config.tables import parse_toml
from firstbad.errors import UsageError
from firstbad.files import read_text
from firstbad.model.revisions import ABSENT, Pins, order, series

Warn = Callable[[str], None]
Entry = Mapping[str, Any]


def parse_pins(text: str, source: str, words: tuple[str, ...] = (ABSENT,)) -> Pins:
    """Pins from the command line, where an axis may also be `name==none`."""
    pins: Pins = {}
    for item in filter(None, re.split(r"[,\s]+(?![^\[]*\])", re.sub(r"\s*==\s*", "==", text))):
        name, equals, version = item.partition("==")
        try:
            if not equals:
                raise ValueError(f"expected name==version, found {item!r}")
            _add(pins, name.partition("[")[0], version, words)
        except ValueError as error:
            raise UsageError(f"{source}: {error}") from None
    return pins


def read_pins(path: Path, python: str, warn: Warn, needed: Container[str] | None = None) -> Pins:
    """The pins that apply here, on this Python. A package not `needed` may go unpinned."""
    text = read_text(path)
    full_version = python if python.count(".") == 2 else f"{python}.99"
    context = {"python_version": series(python), "python_full_version": full_version}

    def applies(marker: str | None) -> bool:
        # Lock files also test which extras and groups were asked for; take them all as wanted.
        if not marker or re.search(r"\b(extras?|dependency_groups)\b", marker):
            return True
        return Marker(marker).evaluate(context)

    def skip(what: str) -> None:
        warn(f"{path}: left out {what}, which is not a release on an index")

    pins: Pins = {}
    try:
        if path.suffix in (".toml", ".lock") or re.search(r"^\[\[packages?\]\]", text, re.M):
            found = _locked(parse_toml(text, path), applies, skip)
        else:
            found = _frozen(text, applies, skip, needed)
        for name, version in found:
            _add(pins, name, version)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    except (KeyError, TypeError, AttributeError, StopIteration):
        raise UsageError(f"{path}: expected a pylock.toml or a uv.lock") from None
    if not pins and needed is None:
        raise UsageError(f"{path}: holds no pins; expected lines such as `numpy==1.26.4`")
    return pins


def _add(pins: Pins, name: str, version: str, words: tuple[str, ...] = ()) -> None:
    name, version = values.package_name(name), values.version(version, words)
    if order(pins.setdefault(name, version)) != order(version):
        raise ValueError(f"{name} is pinned to both {pins[name]} and {version}")


def _frozen(
    text: str, applies: Callable[[str | None], bool], skip: Warn, needed: Container[str] | None
) -> Iterator[tuple[str, str]]:
    for number, raw in enumerate(text.split("\n"), start=1):
        line = re.sub(r"(^|\s)(#|--hash\b).*|\\\s*$", "", raw).strip()
        if re.match(r"-[rc]\b|--requirement|--constraint", line):
            raise ValueError(f"line {number}: names another file; give `pip freeze` output")
        if line.startswith(("-e", "--editable")):
            skip(f"the editable install on line {number}")
        if not line or line.startswith("-"):
            continue
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            raise ValueError(f"line {number}: expected name==version, found {line!r:.80}") from None
        exact = [s.version for s in requirement.specifier if s.operator in ("==", "===")]
        if needed is not None and values.package_name(requirement.name) not in needed:
            continue
        if requirement.url:
            skip(requirement.name)
        elif not exact or "*" in exact[0]:
            raise ValueError(f"line {number}: expected one exact version, found {line!r:.80}")
        elif applies(str(requirement.marker or "")):
            yield requirement.name, exact[0]


def _locked(
    lock: Entry, applies: Callable[[str | None], bool], skip: Warn
) -> Iterator[tuple[str, str]]:
    entries: Iterable[Entry]
    if "package" in lock:
        entries = _reachable(lock["package"], applies)
    else:
        entries = (entry for entry in lock["packages"] if applies(entry.get("marker")))
    for entry in entries:
        local = {"vcs", "directory", "archive"} & entry.keys()
        if local or "registry" not in entry.get("source", {"registry": ""}):
            skip(entry["name"])
        else:
            yield entry["name"], entry["version"]


def _reachable(packages: list[Entry], applies: Callable[[str | None], bool]) -> list[Entry]:
    """uv.lock covers every platform and Python at once, so follow the edges that apply here."""
    roots = [p for p in packages if {"editable", "virtual"} & p.get("source", {}).keys()]
    if not roots:
        return [p for p in packages if any(map(applies, p.get("resolution-markers", [None])))]
    edges = [edge for root in roots for edge in root.get("dependencies", [])]
    edges += [e for root in roots for e in root.get("dev-dependencies", {}).get("dev", [])]
    found: list[Entry] = []
    followed = []
    while edges:
        edge = edges.pop()
        if edge in followed or not applies(edge.get("marker")):
            continue
        followed.append(edge)
        package = next(
            p
            for p in packages
            if p["name"] == edge["name"] and edge.get("version") in (None, p.get("version"))
        )
        if package not in found:
            found.append(package)
        edges += package.get("dependencies", [])
        for extra in edge.get("extra", []):
            edges += package.get("optional-dependencies", {}).get(extra, [])
    return found
