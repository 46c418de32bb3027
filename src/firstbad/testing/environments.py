"""Lend each run an environment that no other run is using, or has written to."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from firstbad.envs.environment import Environment
from firstbad.envs.request import Resolution
from firstbad.envs.spec import EnvSpec
from firstbad.files import digest
from firstbad.testing.context import Context


class EnvironmentPool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._log_once = cache(context.log)
        self._idle: dict[str, list[Environment]] = defaultdict(list)
        self._lock = threading.Lock()
        self._tight_disk = threading.Lock()  # One install at a time, so that the disk checks hold.

    @contextlib.contextmanager
    def lend(self, spec: EnvSpec, resolution: Resolution) -> Iterator[Environment]:
        """Raises Refusal if the pins cannot be installed."""
        key = _key(spec, resolution)
        with self._lock:
            idle = self._idle[key].pop() if self._idle[key] else None
        environment = idle or self.build(spec, resolution, self._context.cache.new_folder())
        try:
            yield environment
        finally:
            if environment.is_pristine:
                with self._lock:
                    self._idle[key].append(environment)
            else:
                environment.delete()

    def build(self, spec: EnvSpec, resolution: Resolution, folder: Path) -> Environment:
        context = self._context
        python = context.pythons.require(spec.target.python)
        environment = Environment(folder, python, resolution, context.cache, context.uv)
        for name in resolution.from_source:
            self._log_once(f"installing {name} {resolution.pins[name]} from source")
        must_queue = not context.cache.has_room_for(resolution, context.capacity.jobs + 1)
        try:
            with self._tight_disk if must_queue else contextlib.nullcontext():
                environment.install()
        except Exception:
            environment.delete()
            raise
        return environment

    def release(self, spec: EnvSpec, resolution: Resolution) -> None:
        with self._lock:
            environments = self._idle.pop(_key(spec, resolution), [])
        for environment in environments:
            environment.delete()


def _key(spec: EnvSpec, resolution: Resolution) -> str:
    """Specs that come to the same packages, as a simulation and its control do, can share."""
    return digest(spec.target.python, resolution.pins, resolution.contents, resolution.from_source)
