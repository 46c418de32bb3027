"""The tables within matrix.toml, such as [packages.NAME] and [[exclude]]."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, PrivateAttr

from firstbad.config import values as v
from firstbad.config.tables import Table
from firstbad.files import digest, read_text
from firstbad.model.metrics import MetricName
from firstbad.model.revisions import ABSENT, Pins, order, series

TEMPLATE_FIELD = re.compile(r"\{([^{}]*?)(\.series)?\}")
SOURCE_SUFFIXES = (".py", ".c", ".cc", ".cpp", ".h")


class Limits(Table):
    """What a case may use. The command line overrides the case, which overrides the matrix."""

    timeout: v.Seconds | None = None
    stall: v.Seconds | None = None
    memory: v.Size | None = None
    share: v.HomePaths = Field(default_factory=list)


class Successor(Table):
    """The name under which some of an axis's releases are published."""

    package: v.Name
    versions: v.Choices


class StandIn(Table):
    """What is installed in an axis's place on platforms that cannot have the real thing."""

    package: v.Name
    platforms: v.Platforms
    without: list[v.Name] = Field(default_factory=list)


class Simulator(Table):
    """A local program that stands in for an axis, by imitating it. docs/simulators.md has more."""

    title: str
    folder: str
    platforms: v.Platforms
    host: v.Name  # the axis that it is built against
    _root: Path = PrivateAttr(default_factory=Path)  # the folder of matrix.toml

    @property
    def path(self) -> Path:
        return self._root / self.folder

    @cached_property
    def revision(self) -> str:
        """A hash of its code, or nothing if its folder is missing."""
        code = {
            path.relative_to(self.path).as_posix(): read_text(path)
            for path in self.path.rglob("*")
            if path.suffix in SOURCE_SUFFIXES and not path.name.startswith(".")
        }
        return digest(code)[:12] if code else ""


class Package(Table):
    """What there is to say about one axis beyond its versions."""

    platforms: v.Platforms | None = None
    gpu: bool = False
    load_check: v.PythonSource = ""
    noise: list[v.Pattern] = Field(default_factory=list)
    pairing: dict[v.Release, v.ReleaseOrNone] = Field(default_factory=dict)
    successors: list[Successor] = Field(default_factory=list)
    nightlies: list[v.Name] = Field(default_factory=list)  # other names, which only `check` reads
    stand_ins: list[StandIn] = Field(default_factory=list)
    simulator: Simulator | None = None
    full: v.Condition = "*"
    near: Annotated[int, Field(ge=0)] | None = None

    def paired_with(self, lead: str) -> str:
        """Each entry of a pairing holds from its version of the first axis until the next entry."""
        starts = sorted(self.pairing, key=order)
        reached = [start for start in starts if order(start) <= order(lead)]
        return self.pairing[reached[-1] if reached else starts[0]]

    def runs_on(self, platform: str) -> bool:
        return self.platforms is None or platform in self.platforms


class Exclude(Table):
    when: Annotated[v.Conditions, Field(min_length=1)]
    reason: str = ""


def _template(text: str) -> str:
    v.requirement(TEMPLATE_FIELD.sub("1.0", text))
    return text


class Extra(Table):
    """Requirements and variables that only some combinations get."""

    when: v.Conditions
    with_: Annotated[list[Annotated[str, AfterValidator(_template)]], v.OneOrMore] = Field(
        default_factory=list
    )
    env: v.Variables = Field(default_factory=dict)

    def requirements(self, pins: Pins) -> Iterator[str]:
        def fill(found: re.Match[str]) -> str:
            version = pins[v.package_name(found[1])]
            return series(version) if found[2] else version

        for text in self.with_:
            if all(
                pins[v.package_name(name)] != ABSENT for name, _ in TEMPLATE_FIELD.findall(text)
            ):
                yield v.requirement(TEMPLATE_FIELD.sub(fill, text))


class LinkRule(Table):
    """A native plugin and the host that loads it, each with the file to start reading from."""

    plugin: v.Name
    plugin_file: str
    host: v.Name
    host_file: str
    hosts: v.Condition = "*"


def _case_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text):
        raise ValueError(f'expected a name with no spaces, such as "unit-tests", found {text!r}')
    return text


class CommandCase(Limits):
    """A case that is a command, such as the project's tests."""

    name: Annotated[str, AfterValidator(_case_name)]
    command: Annotated[list[str], Field(min_length=1)]
    flaky: bool = False
    metric: MetricName | None = None


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("expected some text, found none")
    return text.strip()


Text = Annotated[str, AfterValidator(_not_blank)]


class KnownFailure(Table):
    """A failure that is expected. Each key but the reason narrows it."""

    reason: Text
    when: v.Conditions = Field(default_factory=dict)
    case: Text | None = None
    tests: Annotated[list[Text], Field(min_length=1), v.OneOrMore] = Field(default_factory=list)
