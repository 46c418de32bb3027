"""From a request to exact pins, remembered where the answer cannot change."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from firstbad.envs.blockers import Unblocker
from firstbad.envs.compile import Allowances, compile_pins
from firstbad.envs.interpreter import Interpreter
from firstbad.envs.request import Request, Resolution
from firstbad.envs.uv import Refusal, Uv, still_stands
from firstbad.errors import HarnessError
from firstbad.files import digest, write_atomically
from firstbad.model.runs import now
from firstbad.sources.index import Index
from firstbad.sources.releases import Target


class Resolver:
    def __init__(self, index: Index, uv: Uv, folder: Path, *, reuse: bool = True) -> None:
        self._index, self._uv, self._folder, self._reuse = index, uv, folder, reuse

    def remembered(
        self, request: Request, target: Target, python: Interpreter
    ) -> Resolution | None:
        path = self._path(request, target, python)
        with contextlib.suppress(OSError, ValueError):
            known = Resolution.model_validate_json(path.read_bytes())
            is_stale = known.failure and not still_stands(known.failure, known.date)
            return known if self._reuse and not is_stale else None
        return None

    def resolve(self, request: Request, target: Target, python: Interpreter) -> Resolution:
        def attempt(variant: Request, allow: Allowances) -> Resolution | Refusal:
            try:
                return compile_pins(variant, allow, target, python, self._uv)
            except Refusal as refusal:
                return refusal

        answer: Resolution | Refusal = Resolution()
        for variant in _mildest_first(request) if request.requirements else ():
            answer = Unblocker(variant, target, self._index, partial(attempt, variant)).resolve()
            if isinstance(answer, Resolution) or answer.is_build_failure:
                break
        if isinstance(answer, Refusal):
            for name in re.findall(r"([\w.-]+) was not found in the package registry", str(answer)):
                if self._index.releases(name, fresh=False):
                    raise HarnessError(
                        f"the index listed {name} before, and now has no such package; check the "
                        "network and the index settings (UV_DEFAULT_INDEX), then run it again"
                    )
            answer = Resolution(failure=answer.summary, log=str(answer))
        answer.date = now()
        is_dated = request.as_of is not None and request.as_of < datetime.now(UTC)
        if is_dated or answer.pins == request.exact != {}:
            write_atomically(self._path(request, target, python), answer.model_dump_json())
        return answer

    def _path(self, request: Request, target: Target, python: Interpreter) -> Path:
        key = digest(
            asdict(request), asdict(target), python.version, self._index.sources.fingerprint
        )
        return self._folder / f"{key}.json"


def _mildest_first(request: Request) -> Iterator[Request]:
    for force in dict.fromkeys([False, request.force]):
        for prefer in dict.fromkeys([request.prefer, ()]):
            yield replace(request, force=force, prefer=prefer)
