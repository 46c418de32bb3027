"""One call of uv's resolver."""

import tempfile
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from firstbad.envs.interpreter import Interpreter
from firstbad.envs.request import Request, Resolution, exact_pins, name_of
from firstbad.envs.uv import Uv
from firstbad.model.revisions import Pins, as_requirements
from firstbad.sources.releases import GLIBC, MACOS, Target

_UV_PLATFORMS = {
    "linux-x86_64": f"x86_64-manylinux_2_{GLIBC}",
    "linux-aarch64": f"aarch64-manylinux_2_{GLIBC}",
    "macos-arm64": "aarch64-apple-darwin",
    "macos-x86_64": "x86_64-apple-darwin",
}
UNDATED = "false"


@dataclass(frozen=True)
class Allowances:
    """Exceptions to "wheels only, as of the date", each for one package."""

    moved: Mapping[str, datetime] = field(default_factory=dict)
    from_source: frozenset[str] = frozenset()
    overridden: Pins = field(default_factory=dict)
    build_tools: frozenset[str] = frozenset()
    build_tools_date: str = UNDATED


def compile_pins(
    request: Request, allow: Allowances, target: Target, python: Interpreter, uv: Uv
) -> Resolution:
    """Raises Refusal when there is no solution."""
    with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:

        def file(name: str, lines: Iterable[str]) -> str:
            path = Path(folder, f"{name}.txt")
            path.write_text("\n".join(lines))
            return path.as_uri()  # uv splits some plain paths at spaces.

        lock = Path(folder, "pylock.toml")
        arguments = ["pip", "compile", "-q", "--python", str(python.path), "-o", str(lock)]
        arguments += [file("requirements", request.requirements), "--only-binary", ":all:"]
        arguments += [f"--no-binary={name}" for name in sorted(allow.from_source)]
        forced = [text for text in request.requirements if request.force and exact_pins([text])]
        for option, lines in {
            "overrides": [*forced, *as_requirements(allow.overridden)],
            "constraints": [t for t in request.prefer if name_of(t) not in request.exact],
            "excludes": request.without,
        }.items():
            if lines:
                arguments += [f"--{option}", file(option, lines)]
        arguments += _date_options(request, allow)
        variables = {}
        if target.foreign:
            arguments += ["--python-platform", _UV_PLATFORMS[target.platform]]
            variables["MACOSX_DEPLOYMENT_TARGET"] = "{}.{}".format(*MACOS)
        uv.run(*arguments, builds=sorted(allow.from_source), **variables)
        packages = tomllib.loads(lock.read_text()).get("packages", [])
    return Resolution(
        pins={package["name"]: package.get("version", "0") for package in packages},
        from_source=sorted(p["name"] for p in packages if p["name"] in allow.from_source),
        sizes={p["name"]: p.get("wheels", [{}])[0].get("size", 0) for p in packages},
        forced=request.force,
    )


def _date_options(request: Request, allow: Allowances) -> list[str]:
    if request.as_of is None:
        return []
    dates = dict.fromkeys(allow.build_tools, allow.build_tools_date)
    dates |= {name: moment.isoformat() for name, moment in allow.moved.items()}
    exempt = [*request.exact, *request.undated, *allow.overridden, *map(name_of, request.prefer)]
    dates |= dict.fromkeys(exempt, UNDATED)
    return [
        f"--exclude-newer={request.as_of.isoformat()}",
        *(f"--exclude-newer-package={name}={date}" for name, date in dates.items()),
    ]
