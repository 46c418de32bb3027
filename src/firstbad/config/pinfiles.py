"""Pins as users have them: `a==1,b==2`, `pip freeze` output, and lock files."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import default_environment
from packaging.requirements import InvalidRequirement, Requirement

from firstbad.config import locks, values
from firstbad.config.tables import parse_toml
from firstbad.errors import UsageError
from firstbad.files import read_text
from firstbad.model.revisions import ABSENT, PYTHON, Pins, order, series
from firstbad.text import Log


@dataclass(frozen=True)
class Requirements:
    pins: Pins
    ranges: dict[str, str]
    python: str | None
    requires_python: str | None


def read_requirements(
    path: Path,
    *,
    python: str | None,
    default_python: str,
    platform: str | None,
    warn: Log,
    needed: Container[str] | None = None,
) -> Requirements:
    pins = read_pins(path, python or default_python, warn, needed)
    return Requirements(pins, {}, None, required_python(path))


def parse_requirements(
    texts: Sequence[str], *, python: str | None, default_python: str, platform: str | None
) -> Requirements:
    pins = parse_pins(",".join(texts), "arguments")
    named = pins.pop(PYTHON, None)
    return Requirements(pins, {}, named, None)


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


def read_pins(path: Path, python: str, warn: Log, needed: Container[str] | None = None) -> Pins:
    """The pins that apply here, on this Python. A package not `needed` may go unpinned."""
    markers = default_environment()
    markers["python_version"] = series(python)
    markers["python_full_version"] = python if python.count(".") == 2 else f"{python}.99"
    text = read_text(path)
    pins: Pins = {}
    with values.blaming(str(path)):
        if _is_lock(path, text):
            lines = locks.requirements(text, parse_toml(text, path), markers)
        else:
            lines = text.split("\n")
        for number, line in enumerate(lines, start=1):
            requirement = _parse_line(line, number)
            if line.lstrip().startswith(("-e", "--editable")):
                warn(f"{path}: left out the editable install on line {number}")
            if requirement is None or (needed is not None and requirement.name not in needed):
                continue
            if requirement.url:
                warn(f"{path}: left out {requirement.name}, which is not a release on an index")
            elif not requirement.marker or requirement.marker.evaluate({**markers}):  # type: ignore[dict-item]
                _add(pins, requirement.name, _exact_version(requirement, number))
    if not pins and needed is None:
        raise UsageError(f"{path}: holds no pins; expected lines such as `numpy==1.26.4`")
    return pins


def required_python(path: Path) -> str | None:
    """The range of Pythons that a lock file was made for."""
    text = read_text(path)
    required = parse_toml(text, path).get("requires-python") if _is_lock(path, text) else None
    with values.blaming(f"{path}: requires-python"):
        return values.condition(required) if required else None


def _is_lock(path: Path, text: str) -> bool:
    return path.suffix == ".toml" or bool(re.search(r"^\[\[packages?\]\]", text, re.MULTILINE))


def _parse_line(line: str, number: int) -> Requirement | None:
    line = re.sub(r"(^|\s)(#|--hash\b).*|\\\s*$", "", line).strip()
    if re.match(r"-[rc]\b|--requirement|--constraint", line):
        raise ValueError(f"line {number}: names another file; give `pip freeze` output")
    if not line or line.startswith("-"):
        return None
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        raise ValueError(f"line {number}: expected name==version, found {line!r:.80}") from None
    requirement.name = values.package_name(requirement.name)
    if re.search(r"\b(extras?|dependency_groups)\b", str(requirement.marker)):
        requirement.marker = None  # Which extras and groups were asked for is not known: take all.
    return requirement


def _exact_version(requirement: Requirement, number: int) -> str:
    exact = [clause.version for clause in requirement.specifier if clause.operator in ("==", "===")]
    if not exact or "*" in exact[0]:
        raise ValueError(f"line {number}: expected one exact version, found {str(requirement)!r}")
    return values.version(exact[0])


def _add(pins: Pins, name: str, version: str) -> None:
    if order(pins.setdefault(name, version)) != order(version):
        raise ValueError(f"{name} is pinned to both {pins[name]} and {version}")
