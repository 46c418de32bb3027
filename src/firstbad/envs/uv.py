"""Running uv, and telling a fact about the versions from a fault of the harness."""

import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from uv import find_uv_bin

from firstbad.errors import HarnessError, UsageError
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.protocol import Job
from firstbad.runner.scrub import without_credentials
from firstbad.sources.settings import Sources

REFUSAL_LIFETIME = timedelta(days=1)
LONGEST_DOWNLOAD = 4 * 3600
# Tried when today's build tools fail: the last weeks in which setuptools could still run 2to3.
OLD_BUILD_TOOLS = "2021-09-01T00:00:00Z"

_FULL_DISK = re.compile(r"No space left|quota exceeded|os error (?:28|122)\b", re.IGNORECASE)
_NO_NETWORK = re.compile(
    r"Request failed|Failed to fetch|error sending request|HTTP status|network was disabled"
    r"|connectivity is disabled|could not be queried|network timeout|returned a 40[13]"
)
_FACTS = re.compile(
    r"No solution found|Failed to (?:download and )?build|wheel is invalid|invalid package format"
    r"|[Mm]etadata (?:name|version).* does not match|Wheel version does not match"
)


class Refusal(Exception):
    """uv says that these versions cannot be installed. The text is its own."""

    @property
    def is_build_failure(self) -> bool:
        return bool(re.search(r"Failed to (?:download and )?build", str(self)))

    @property
    def summary(self) -> str:
        """The causes on one line, without the hints, which are about uv's options."""
        text = re.split(r"\n\s*(?:hint:|\[std)", str(self))[0]
        text = re.sub(
            r"error: No solution found when resolving dependencies|error:|cause:", "", text
        )
        return " ".join(text.split())[:400]


class BuildTimeout(Refusal):
    pass


class Uv:
    def __init__(self, sources: Sources, cache: Path, supervisors: SupervisorPool) -> None:
        self._binary = find_uv_bin()
        self._supervisors = supervisors
        self.variables = {
            name: value
            for name, value in sources.uv_variables().items()
            if not name.startswith("PYTHON") and name not in ("VIRTUAL_ENV", "CONDA_PREFIX")
        } | {"UV_CACHE_DIR": str(cache), "NO_COLOR": "1", "UV_NO_WRAP": "1", "UV_NO_PROGRESS": "1"}

    def run(self, *arguments: str | Path, builds: Sequence[str] = (), **variables: str) -> str:
        """uv's output. Raises Refusal for a fact, and HarnessError for anything else."""
        timeout = _build_timeout() if builds else LONGEST_DOWNLOAD
        command = [self._binary, *map(str, arguments)]
        seen = self._supervisors.run(Job(command, os.getcwd(), self.variables | variables, timeout))
        if seen.ended_by == "exit" and seen.status == 0:
            return seen.output
        if seen.ended_by == "timeout" and builds:
            raise BuildTimeout(f"building {', '.join(builds)} from source took over {timeout:g} s")
        said = (
            seen.log[max(0, seen.log.find("error: ")) :].strip() or f"it ended by {seen.ended_by}"
        )
        said = without_credentials(said)
        if _FULL_DISK.search(said):
            raise HarnessError(
                "the disk is full; free some space, run `firstbad cache --clear`, or move "
                f"FIRSTBAD_CACHE_DIR. uv said:\n{said}"
            )
        if _NO_NETWORK.search(re.split(r"\[std(?:out|err)\]", said)[0]):  # not a build's own words
            raise HarnessError(
                "the package index could not be reached; check the network and the index settings "
                f"(UV_DEFAULT_INDEX), then run it again. uv said:\n{said}"
            )
        if seen.ended_by == "exit" and _FACTS.search(said):
            raise Refusal(re.sub(r"\b\w+://[^\s`)]+", "<address>", said))
        raise HarnessError(
            f"uv failed for a reason that says nothing about the versions; if a second try fails "
            f"too, run `firstbad cache --clear`. uv said:\n{said}"
        )


def still_stands(refusal: str, date: str) -> bool:
    """A wheel may yet be uploaded, a compiler installed, or the time for a build raised."""
    timed_out = re.search(r"from source took over (\d+) s", refusal)
    if timed_out and float(timed_out[1]) < _build_timeout():
        return False
    return datetime.now(UTC) - datetime.fromisoformat(date) < REFUSAL_LIFETIME


def _build_timeout() -> float:
    text = os.environ.get("FIRSTBAD_BUILD_TIMEOUT") or "300"
    if not re.fullmatch(r"[1-9]\d*", text):
        raise UsageError(f"FIRSTBAD_BUILD_TIMEOUT: expected whole seconds, found {text!r}")
    return float(text)
