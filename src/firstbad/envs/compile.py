"""One question to uv's resolver."""

import tempfile
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from packaging.version import Version

from firstbad.envs.messages import RESOLVER_LOG, Detours, Refusal, read_detours, read_failure
from firstbad.envs.pythons import Interpreter
from firstbad.envs.request import Request, Resolution
from firstbad.envs.uv import Uv
from firstbad.errors import HarnessError, IndexFault
from firstbad.files import digest
from firstbad.model.requirements import exact_pins, name_of
from firstbad.model.revisions import Pins, as_requirements
from firstbad.sources.index import Index
from firstbad.sources.releases import GLIBC, MACOS, Target

_UV_PLATFORMS = {
    "linux-x86_64": f"x86_64-manylinux_2_{GLIBC}",
    "linux-aarch64": f"aarch64-manylinux_2_{GLIBC}",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
}
UNDATED = "false"  # uv's word for no date

Answer = Resolution | Refusal


@dataclass(frozen=True)
class Allowances:
    """Exceptions to "wheels only, as of the date", each for one package."""

    moved: Mapping[str, datetime] = field(default_factory=dict)
    undated: frozenset[str] = frozenset()
    from_source: frozenset[str] = frozenset()
    overridden: Pins = field(default_factory=dict)
    build_tools: frozenset[str] = frozenset()
    build_tools_date: str = UNDATED


@dataclass(frozen=True)
class Compiler:
    target: Target
    python: Interpreter
    index: Index
    uv: Uv

    def compile(self, request: Request, allow: Allowances) -> tuple[Answer, set[str]]:
        """The answer, and the packages whose best release was passed over."""
        answer, detours = self._ask_uv(request, allow)
        if detours.not_found:
            self._check_absence(request, allow, answer, detours.not_found)
        if isinstance(answer, Resolution) and (shadowed := _shadowed(request, answer)):
            exactly = [f"{name}==={request.exact[name]}" for name in shadowed]
            other, _ = self._ask_uv(request, allow, constraints=exactly)
            if isinstance(other, Resolution):
                answer = other.model_copy(update={"shadowed": shadowed})
        return answer, detours.passed_over

    def _check_absence(
        self, request: Request, allow: Allowances, answer: Answer, names: set[str]
    ) -> None:
        """To uv, a login page or an outage looks like a package with no releases."""
        for name in sorted(names):
            was_listed = self.index.releases(name, fresh=False)
            if not self.index.releases(name) and was_listed:
                raise IndexFault(f"the index listed {name} before, and now has no such package")
        again, _ = self._ask_uv(request, allow, refresh=names)
        if _gist(again) != _gist(answer):
            raise IndexFault(f"the index gave two answers about {', '.join(sorted(names))}")

    def _ask_uv(
        self,
        request: Request,
        allow: Allowances,
        constraints: Iterable[str] = (),
        refresh: Iterable[str] = (),
    ) -> tuple[Answer, Detours]:
        forced = request.exact if request.force else {}
        inputs = {
            "--overrides": _overrides(request, forced | allow.overridden),
            "--constraints": list(constraints),
            "--excludes": list(request.without),
        }
        with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:

            def write(name: str, lines: Iterable[str]) -> str:
                path = Path(folder, name.lstrip("-"))
                path.write_text("\n".join(lines))
                return path.as_uri()  # uv splits some plain paths at spaces.

            lock = Path(folder, "pylock.toml")
            if request.prefer:  # uv keeps the versions in the file that it is about to replace.
                write(lock.name, _as_lock(request.prefer))
            arguments = ["pip", "compile", "-q", write("requirements.txt", request.requirements)]
            arguments += [f"{key}={write(key, lines)}" for key, lines in inputs.items() if lines]
            arguments += [f"--python={self.python.path}", f"--output-file={lock}"]
            arguments += ["--only-binary=:all:", *_date_options(request, allow)]
            arguments += [f"--no-binary={name}" for name in sorted(allow.from_source)]
            arguments += [f"--refresh-package={name}" for name in refresh]
            variables = dict(RESOLVER_LOG)
            if self.target.foreign:
                arguments += ["--python-platform", _UV_PLATFORMS[self.target.platform]]
                variables["MACOSX_DEPLOYMENT_TARGET"] = "{}.{}".format(*MACOS)
            try:
                seen = self.uv.observe(*arguments, builds=sorted(allow.from_source), **variables)
            except Refusal as slow_build:
                return slow_build, Detours(set(), set())
            detours = read_detours(seen.log)
            if not seen.status:
                return _read_lock(lock, allow, forced=request.force), detours
        failure = read_failure(seen.log, seen.duration)
        if isinstance(failure, HarnessError):
            raise failure
        return failure, detours


def _overrides(request: Request, pins: Pins) -> list[str]:
    """An override replaces every requirement on its package, so it must keep the extras."""
    written = {name_of(text): text for text in request.requirements if exact_pins([text])}
    return [written.get(name_of(pin), pin) for pin in as_requirements(pins)]


def _as_lock(pins: Pins) -> list[str]:
    entries = [f'[[packages]]\nname = "{name}"\nversion = "{v}"' for name, v in pins.items()]
    return ['lock-version = "1.0"', 'created-by = "firstbad"', *entries]


def _read_lock(path: Path, allow: Allowances, *, forced: bool) -> Resolution:
    resolution = Resolution(forced=forced)
    for package in tomllib.loads(path.read_text()).get("packages", []):
        name = package["name"]
        files: list[dict[str, Any]] = package.get("wheels") or [package.get("sdist", {})]
        resolution.pins[name] = package.get("version", "0")
        resolution.contents[name] = digest([file.get("hashes") or file for file in files])
        resolution.sizes[name] = files[0].get("size", 0)
        if name in allow.from_source:
            resolution.from_source.append(name)
    return resolution


def _shadowed(request: Request, resolution: Resolution) -> list[str]:
    return [
        name
        for name, version in request.exact.items()
        if "+" not in version and Version(resolution.pins.get(name, "0")).local
    ]


def _gist(answer: Answer) -> object:
    return answer.pins if isinstance(answer, Resolution) else (answer.kind, answer.blockers)


def _date_options(request: Request, allow: Allowances) -> list[str]:
    if request.as_of is None:
        return []
    dates = dict.fromkeys(allow.build_tools, allow.build_tools_date)
    dates |= {name: moment.isoformat() for name, moment in allow.moved.items()}
    exempt = [*request.exact, *request.undated, *request.prefer, *allow.overridden, *allow.undated]
    dates |= dict.fromkeys(exempt, UNDATED)
    return [
        f"--exclude-newer={request.as_of.isoformat()}",
        *(f"--exclude-newer-package={name}={date}" for name, date in dates.items()),
    ]
