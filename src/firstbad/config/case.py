"""A case: one plain script, with optional inline metadata (PEP 723)."""

import ast
import re
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from firstbad.config import values as v
from firstbad.config.matrix import Limits
from firstbad.config.tables import Table, parse_toml
from firstbad.errors import UsageError, closest
from firstbad.files import digest, read_bytes, read_text


class Report(Table):
    """What someone said happened. Never a measurement."""

    verdict: Literal["pass", "wrong", "crash", "hang"]
    pins: Annotated[dict[v.Name, v.Condition], v.DistinctNames] = Field(default_factory=dict)
    platform: v.Platform | None = None
    machine: str = ""
    symptom: str = ""
    source: str


class Settings(Limits):
    flaky: bool = False
    long_timeout: v.Seconds | None = None
    origin: Literal["script", "reconstruction", "original"] | None = None
    reports: list[Report] = Field(default_factory=list)


class Metadata(Table):
    requires_python: v.Condition = "*"
    dependencies: v.Requirements = Field(default_factory=list)
    tool: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    settings: Settings = field(default_factory=Settings)
    dependencies: tuple[str, ...] = ()
    requires_python: str = "*"
    timeout: float = 120
    stall: float = 20
    memory: int | None = None  # half the machine's
    share: tuple[str, ...] = ()  # paths within the user's home that runs may share
    short: bool = False  # a long case that is asked to run small

    @cached_property
    def revision(self) -> str:
        return digest(self.source)[:12]

    @property
    def description(self) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.get_docstring(ast.parse(self.source)) or ""
        except (SyntaxError, ValueError):
            return ""  # It may be written for a newer Python than ours.

    def limited_by(self, limits: Limits) -> Self:
        return replace(
            self,
            timeout=limits.timeout or self.timeout,
            stall=limits.stall or self.stall,
            memory=limits.memory or self.memory,
            share=tuple(sorted({*self.share, *limits.share})),
        )

    def with_defaults(self, defaults: Limits | None) -> Self:
        return self.limited_by(defaults).limited_by(self.settings) if defaults else self

    def sized(self, *, long: bool) -> Self:
        if self.settings.long_timeout is None:
            return self
        if long:
            return replace(self, timeout=self.settings.long_timeout)
        return replace(self, short=True)


def load_case(path: Path) -> Case:
    source = _read_source(path)
    metadata = Metadata.check(parse_toml(_metadata_block(source, path), path), path)
    for tool in metadata.tool:
        if tool != "firstbad" and closest(tool.lower(), ["firstbad"]):
            raise UsageError(f"{path}: tool.{tool}: unknown table; did you mean 'tool.firstbad'?")
    settings = Settings.check(metadata.tool.get("firstbad", {}), path, "tool", "firstbad")
    case = Case(path.stem, source, settings, tuple(metadata.dependencies), metadata.requires_python)
    return case.limited_by(settings)


def _read_source(path: Path) -> str:
    try:
        return decode_source(read_bytes(path))  # Honours a coding line, as Python does.
    except (SyntaxError, UnicodeDecodeError):
        return read_text(path)


def _metadata_block(source: str, path: Path) -> str:
    """The TOML between `# /// script` and `# ///`, on the lines it has in the script."""
    lines = [line.rstrip() for line in source.split("\n")]
    starts = [n for n, line in enumerate(lines) if re.fullmatch(r"#\s*///\s*script", line)]
    if not starts:
        return ""
    if len(starts) > 1:
        raise UsageError(f"{path}: line {starts[1] + 1}: expected one `# /// script` block")
    block = [""] * (starts[0] + 1)
    for line in lines[starts[0] + 1 :]:
        if re.fullmatch(r"#\s*///", line):
            return "\n".join(block)
        if line and not line.startswith("#"):
            break
        block.append(line[1:].removeprefix(" "))
    raise UsageError(f"{path}: line {starts[0] + 1}: expected `# ///` to close `# /// script`")
