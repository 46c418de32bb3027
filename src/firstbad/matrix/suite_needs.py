"""Finding where a library lists the tools that its tests need."""

import configparser
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from firstbad.config import values
from firstbad.config.local_project import Local
from firstbad.config.tables import parse_toml
from firstbad.errors import UsageError
from firstbad.files import read_text
from firstbad.matrix.library import Library
from firstbad.model.requirements import name_of

RUNNER = "pytest"
FILES = (
    *("*requirements*.in", "*requirements*.txt", "requirements/*.in", "requirements/*.txt"),
    *("test*/*requirements*.in", "test*/*requirements*.txt"),
)


@dataclass(frozen=True)
class SuiteNeeds:
    where: str  # for the user to read
    name: str = ""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    more: tuple[str, ...] = ()  # for the key `with`

    def requirements(self, library: Library) -> list[str]:
        return library.needs(Local(library.project, self.extras, self.groups), *self.more)[0]


def find_suite_needs(library: Library) -> SuiteNeeds | None:
    """The list that has the test runner or, failing that, one that is named for tests."""
    merits = {}
    for needs in _candidates(library):
        try:
            added = set(needs.requirements(library)) - set(library.requirements)
        except UsageError as error:
            library.context.log(f"passed over {needs.where}: {error}")
            continue
        names = set(map(name_of, added))
        of_runner = sum(name.partition("-")[0] == RUNNER for name in names)
        is_for_tests = bool(re.search(r"(?<![a-z])(py|unit)?test", needs.name.lower()))
        if of_runner or (names and is_for_tests):
            is_plain = bool(re.fullmatch(r"test(s|ing)?", needs.name))
            merits[needs] = bool(of_runner), is_for_tests, is_plain, of_runner, -len(names)
    return max(merits, key=merits.__getitem__, default=None)


def _candidates(library: Library) -> Iterator[SuiteNeeds]:
    folder = library.project.folder
    for extra in library.extras:
        yield SuiteNeeds(f"the extra {extra}", extra, extras=(extra,))
    for group in library.project.groups:
        yield SuiteNeeds(f"the group {group}", group, groups=(group,))
    for path in (path for pattern in FILES for path in sorted(folder.glob(pattern))):
        if path.is_file() and not (path.suffix == ".txt" and path.with_suffix(".in").exists()):
            with contextlib.suppress(UsageError):
                yield _from_file(path, library)
    yield from _from_tools(library.project.pyproject)
    if texts := _releases(_from_tox(folder / "tox.ini")):
        yield SuiteNeeds("tox.ini", more=texts)


def _from_file(path: Path, library: Library) -> SuiteNeeds:
    name = path.relative_to(library.project.folder).as_posix()
    needs = SuiteNeeds(name, name, more=(f"-r {name}",))
    if not re.search(r"#\s+via\b|--hash", read_text(path)):
        return needs
    # A compiled file pins every package, and would keep all new releases out.
    listed = map(Requirement, needs.requirements(library))
    own = set(map(name_of, library.requirements))
    loose = (f"{r.name}; {r.marker}" if r.marker else r.name for r in listed if r.name not in own)
    return SuiteNeeds(f"{name}, without its pins", name, more=tuple(dict.fromkeys(loose)))


def _from_tools(path: Path) -> Iterator[SuiteNeeds]:
    """PDM and Hatch have lists of their own, which only they can install by name."""
    tool = parse_toml(read_text(path), path).get("tool", {}) if path.is_file() else {}
    for name, texts in tool.get("pdm", {}).get("dev-dependencies", {}).items():
        yield SuiteNeeds(f"PDM's group {name}", name, more=_releases(texts))
    for name, table in tool.get("hatch", {}).get("envs", {}).items():
        texts = [*table.get("dependencies", ()), *table.get("extra-dependencies", ())]
        yield SuiteNeeds(f"Hatch's environment {name}", name, more=_releases(texts))


def _from_tox(path: Path) -> list[str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=["#"])
    with contextlib.suppress(configparser.Error, UsageError):
        parser.read_string(read_text(path))
    return parser.get("testenv", "deps", fallback="").split("\n")


def _releases(texts: Iterable[str]) -> tuple[str, ...]:
    """Without addresses, and lines that only their own tool can read."""
    found = []
    for text in texts:
        with contextlib.suppress(ValueError):
            found.append(values.requirement(text))
    return tuple(found)
