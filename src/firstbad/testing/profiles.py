"""Have a simulator read what it needs to know of a release from that release's wheel."""

import contextlib
import shutil
import sys
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from firstbad.config.matrix_tables import Simulator
from firstbad.errors import HarnessError
from firstbad.files import digest, seal, unseal, write_atomically
from firstbad.results.facts import Profile
from firstbad.testing.context import Context
from firstbad.text import shorten
from firstbad.workloads.execute import CANNOT_JUDGE


def read_profile(context: Context, simulator: Simulator, package: str, version: str) -> Profile:
    key = digest(simulator.revision, package, version, context.index.sources.fingerprint)
    kept = context.cache.root / "simulators" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):
        return Profile.model_validate_json(unseal(kept.read_bytes()))

    release = context.index.find(package, version)
    wheels = sorted(file.name for file in release.files if file.is_wheel) if release else []
    if not wheels:
        return Profile(package=package, version=version, reason="it has no wheel")
    # A release can have wheels for other chips too. The reader chooses among them by refusing.
    profiles = (_read(context, simulator, package, version, wheel) for wheel in wheels)
    first = next(profiles)
    profile = next((p for p in profiles if not p.reason), first) if first.reason else first
    write_atomically(kept, seal(profile.model_dump_json()))
    return profile


def _read(context: Context, simulator: Simulator, package: str, version: str, name: str) -> Profile:
    from firstbad.sources import remote  # It is slow to import, and seldom needed.

    wheel, reader = context.cache.new_folder() / Path(name).name, simulator.path / "read.py"
    try:
        remote.download(context.index.sources, package, name, wheel)
        command = ["run", "-q", "--python", sys.executable, "--script", str(reader), str(wheel)]
        seen = context.uv.observe(*command, PYTHONDONTWRITEBYTECODE="1")
    finally:
        shutil.rmtree(wheel.parent, ignore_errors=True)
    if seen.status == CANNOT_JUDGE:
        reason = context.scrubber(seen.output.strip().rpartition("\n")[2])
        return Profile(package=package, version=version, reason=reason or "no reason was given")
    with contextlib.suppress(ValidationError):
        found = _Output.model_validate_json(seen.output)
        return Profile(package=package, version=version, summary=found.summary, data=found.data)
    said = shorten(context.scrubber(seen.log[-500:]), 500)
    raise HarnessError(f"{simulator.folder}/read.py gave no profile of {name}. It said: {said}")


class _Output(BaseModel):
    summary: str
    data: dict[str, JsonValue]
