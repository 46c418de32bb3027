"""Running uv."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from uv import find_uv_bin

from firstbad.envs.messages import Refusal, read_failure
from firstbad.errors import HarnessError, UsageError
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.protocol import Job, Observation
from firstbad.sources.settings import Sources

LONGEST_DOWNLOAD = 4 * 3600
WHOLE_LOG = (20_000_000, 1_000_000)
# Tried when today's build tools fail: the last weeks in which setuptools could still run 2to3.
OLD_BUILD_TOOLS = "2021-09-01T00:00:00Z"


class Uv:
    def __init__(self, sources: Sources, cache: Path, supervisors: SupervisorPool) -> None:
        self._binary = find_uv_bin()
        self._supervisors = supervisors
        inherited = {
            name: value
            for name, value in sources.uv_variables().items()
            if not name.startswith("PYTHON") and name not in ("VIRTUAL_ENV", "CONDA_PREFIX")
        }
        self.variables = inherited | {
            "UV_CACHE_DIR": str(cache),
            "UV_LINK_MODE": "copy",  # Through a hard link, a case could write into the cache.
            "NO_COLOR": "1",
            "UV_NO_WRAP": "1",
            "UV_NO_PROGRESS": "1",
        }

    def run(self, *arguments: str | Path, builds: Sequence[str] = ()) -> str:
        """uv's output. Raises Refusal for a fact, and HarnessError for anything else."""
        seen = self.observe(*arguments, builds=builds)
        if seen.status:
            raise read_failure(seen.log, seen.duration)
        return seen.output

    def observe(
        self, *arguments: str | Path, builds: Sequence[str] = (), **variables: str
    ) -> Observation:
        """Run uv to its end, whatever its exit status. `builds` are the packages it may build."""
        timeout = build_timeout() if builds else LONGEST_DOWNLOAD
        command = [self._binary, *map(str, arguments)]
        job = Job(command, os.getcwd(), self.variables | variables, timeout, log_size=WHOLE_LOG)
        seen = self._supervisors.run(job)
        if seen.ended_by == "timeout" and builds:
            text = f"building {', '.join(builds)} from source took over {timeout:g} s"
            raise Refusal("slow build", text)
        if seen.ended_by != "exit":
            raise HarnessError(f"uv was ended by a {seen.ended_by}; run the command again")
        return seen


def build_with_either_tools(build: Callable[..., object], *older: str) -> None:
    """Build tools drop old features. So if today's fail, `build` is given the `older` options."""
    try:
        build()
    except Refusal as with_new_tools:
        if with_new_tools.kind == "slow build":
            raise
        try:
            build(*older)
        except Refusal:
            raise with_new_tools from None


def build_timeout() -> float:
    text = os.environ.get("FIRSTBAD_BUILD_TIMEOUT") or "300"
    if not re.fullmatch(r"[1-9]\d*", text):
        raise UsageError(f"FIRSTBAD_BUILD_TIMEOUT: expected whole seconds, found {text!r}")
    return float(text)
