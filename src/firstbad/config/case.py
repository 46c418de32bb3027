"""A case: a script with optional inline metadata (PEP 723), a notebook, or a command."""

import ast
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Self

from packaging.utils import canonicalize_name
from pydantic import Field

from firstbad.config import values as v
from firstbad.config.checkout import Checkout
from firstbad.config.knowledge import Knowledge
from firstbad.config.local_project import Local
from firstbad.config.matrix_tables import Limits
from firstbad.config.notebook import NotebookCell
from firstbad.config.surroundings import Surroundings
from firstbad.config.tables import Table, parse_toml
from firstbad.errors import UsageError, closest
from firstbad.files import digest, read_bytes, read_text
from firstbad.model.metrics import MetricName


class Settings(Limits, Knowledge):
    flaky: bool = False
    metric: MetricName | None = None
    long_timeout: v.Seconds | None = None
    simulate: bool = True  # False where the fault lies beyond what a simulator can show


class Metadata(Table):
    requires_python: v.Condition = "*"
    dependencies: v.Requirements = Field(default_factory=list)
    tool: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Invocation:
    """How a case is started, and what counts as its failing."""

    path: str = ""
    start_in: str = "."  # the folder that it runs in, within its copy of the user's files
    arguments: tuple[str, ...] = ()  # of a script
    command: tuple[str, ...] = ()
    cells: tuple[NotebookCell, ...] | None = None  # of a notebook
    variables: Mapping[str, str] = field(default_factory=dict)
    bad_if: str | None = None  # a pattern in its output
    timed_in: str = ""  # the search or comparison that times it; no other may reuse its runs
    only_tests: tuple[str, ...] = ()  # pytest is to leave out all others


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
    metadata_lines: range = range(0)  # counted from 0
    invocation: Invocation = field(default_factory=Invocation)
    # A run's working folder is a copy of one of these two, or else holds only the script.
    checkout: Checkout | None = None
    surroundings: Surroundings | None = None
    local: tuple[Local, ...] = ()  # projects on this machine, installed for each run
    matrix_needs: str = ""  # a hash of what matrix.toml installs beside a project

    @property
    def path(self) -> str:
        """Of the script or notebook, within the run's working folder."""
        return self.invocation.path or f"{self.name}.py"

    @property
    def code(self) -> str:
        lines = self.source.split("\n")
        del lines[self.metadata_lines.start : self.metadata_lines.stop]
        return "\n".join(lines)

    @property
    def is_timed(self) -> bool:
        return bool(self.invocation.timed_in) or self.settings.metric == "time"

    @property
    def checkouts(self) -> list[Checkout]:
        found = [self.checkout, *(each.project.checkout for each in self.local)]
        return list(dict.fromkeys(filter(None, found)))

    @cached_property
    def revision(self) -> str:
        """A hash of its code. Limits and dependencies are in each cell's conditions instead."""
        if self.checkouts:
            files = [checkout.revision for checkout in self.checkouts]
            return digest(self.code, files, *filter(None, [self.matrix_needs]))[:12]
        if not self.metadata_lines:
            return self.whole_text_revision
        return digest(self.code, self.requires_python, self.settings.flaky)[:12]

    @cached_property
    def inputs(self) -> list[object]:
        """All that decides a run beyond its code and limits. Nothing, for a plain script."""
        invocation = replace(self.invocation, path="")
        found: list[object] = [
            invocation != Invocation() and asdict(invocation),
            self.surroundings and self.surroundings.fingerprint,
            [checkout.fingerprint for checkout in self.checkouts],
            [str(each.project.subfolder) for each in self.local],
            os.path.dirname(self.path),
        ]
        if self.settings.metric == "time":  # Its runs from before then shared the machine.
            found.append("timed")
        return found if any(found) else []

    def invoked(self, **changes: Any) -> Self:
        return replace(self, invocation=replace(self.invocation, **changes))

    def without_metric(self) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"metric": None}))

    @cached_property
    def whole_text_revision(self) -> str:
        """Results that release b2ac64b stored name the case by this."""
        return digest(self.source)[:12]

    def line_of_code(self, line: int) -> int:
        """A line's number without the metadata, so that it outlasts an edit to that."""
        return line - len(self.metadata_lines) if line > self.metadata_lines.stop else line

    @property
    def description(self) -> str:
        return ast.get_docstring(self.syntax) or ""

    @property
    def imports(self) -> set[str]:
        """The top-level modules that it imports, spelled as the names of packages are."""
        modules = []
        for node in ast.walk(self.syntax):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                modules.append(node.module)
        return {canonicalize_name(module.partition(".")[0]) for module in modules}

    @cached_property
    def syntax(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.source)
        except (SyntaxError, ValueError):
            return ast.parse("")  # It may be written for a newer Python than ours.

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
    block, lines = _metadata_block(source, path)
    metadata = Metadata.check(parse_toml(block, path), path)
    for tool in metadata.tool:
        if tool != "firstbad" and closest(tool.lower(), ["firstbad"]):
            raise UsageError(f"{path}: tool.{tool}: unknown table; did you mean 'tool.firstbad'?")
    settings = Settings.check(metadata.tool.get("firstbad", {}), path, "tool", "firstbad")
    case = Case(path.stem, source, settings, tuple(metadata.dependencies), metadata.requires_python)
    return replace(case, metadata_lines=lines).limited_by(settings)


def _read_source(path: Path) -> str:
    try:
        return decode_source(read_bytes(path))  # Honours a coding line, as Python does.
    except (SyntaxError, UnicodeDecodeError):
        return read_text(path)


def _metadata_block(source: str, path: Path) -> tuple[str, range]:
    """The TOML between `# /// script` and `# ///`, on the lines it has in the script, and those."""
    lines = [line.rstrip() for line in source.split("\n")]
    starts = [n for n, line in enumerate(lines) if re.fullmatch(r"#\s*///\s*script", line)]
    if not starts:
        return "", range(0)
    if len(starts) > 1:
        raise UsageError(f"{path}: line {starts[1] + 1}: expected one `# /// script` block")
    block = [""] * (starts[0] + 1)
    for line in lines[starts[0] + 1 :]:
        if re.fullmatch(r"#\s*///", line):
            return "\n".join(block), range(starts[0], len(block) + 1)
        if line and not line.startswith("#"):
            break
        block.append(line[1:].removeprefix(" "))
    raise UsageError(f"{path}: line {starts[0] + 1}: expected `# ///` to close `# /// script`")
