"""From a request to exact pins, remembered where the answer cannot change."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from firstbad.envs.blockers import Unblocker
from firstbad.envs.compile import Answer, Compiler
from firstbad.envs.messages import Refusal
from firstbad.envs.pythons import Pythons
from firstbad.envs.request import Request, Resolution
from firstbad.envs.uv import Uv, build_timeout
from firstbad.files import digest, seal, unseal, write_atomically
from firstbad.model.runs import Run
from firstbad.runner.faults import blame_machine
from firstbad.sources.index import Index
from firstbad.sources.releases import Target

# A wheel may yet be uploaded, or a compiler installed.
NO_INSTALL_LIFETIME = timedelta(days=1)


class Resolver:
    def __init__(
        self,
        index: Index,
        uv: Uv,
        pythons: Pythons,
        scrub: Callable[[str], str],
        folder: Path,
        *,
        reuse: bool,
    ) -> None:
        self._index, self._uv, self._pythons, self._scrub = index, uv, pythons, scrub
        self._folder, self._reuse = folder, reuse

    def remembered(self, request: Request, target: Target) -> Resolution | None:
        with contextlib.suppress(OSError, ValueError):
            known = Resolution.model_validate_json(unseal(self._path(request, target).read_bytes()))
            if self._reuse and not (known.failure and has_expired(known.failure)):
                return known
        return None

    def resolve(self, request: Request, target: Target) -> Resolution:
        answer = self._mildest_answer(request, target) if request.requirements else Resolution()
        if isinstance(answer, Resolution) and not answer.pins.keys() >= set(request.tools):
            answer = self._with_tools(answer, request, target)
        if isinstance(answer, Refusal):
            answer = Resolution(failure=no_install(answer, self._scrub))
        is_dated = request.as_of is not None and request.as_of < datetime.now(UTC)
        is_all_pinned = not answer.failure and answer.pins == request.exact
        may_recover = answer.failure is not None and answer.failure.may_recover
        if (is_dated or is_all_pinned) and not may_recover:
            write_atomically(self._path(request, target), seal(answer.model_dump_json()))
        return answer

    def _mildest_answer(self, request: Request, target: Target) -> Answer:
        compiler = Compiler(target, self._pythons.require(target.python), self._index, self._uv)

        # Pins for another platform, and a matrix that overrides blockers, want nothing to build.
        builds_first = not (target.foreign or request.override_blockers)

        def unblock(request: Request) -> Answer:
            answer = Unblocker(request, compiler, builds_first=builds_first).resolve()
            if builds_first and isinstance(answer, Refusal) and answer.kind == "build":
                return Unblocker(request, compiler, builds_first=False).resolve()
            return answer

        answer = unblock(replace(request, force=False))
        is_conflict = isinstance(answer, Refusal) and answer.kind == "conflict"
        return unblock(request) if is_conflict and request.force else answer

    def _with_tools(self, own: Resolution, request: Request, target: Target) -> Answer:
        """The tools are fitted around the user's packages, so they cannot move any of those."""
        pins = (*map(own.requirement, own.pins), *request.tools)
        both = replace(request, requirements=pins, as_of=None, force=True)
        if isinstance(whole := self._mildest_answer(both, target), Refusal):
            return whole
        tools = sorted(whole.pins.keys() - own.pins.keys())
        kept = own.model_dump(include={"notes", "forced", "shadowed", "overridden", "moved"})
        return whole.model_copy(update=kept | {"tools": tools})

    def _path(self, request: Request, target: Target) -> Path:
        python = self._pythons.require(target.python).version
        sources = self._index.sources.fingerprint
        key = digest(_as_key(request), asdict(target), python, sources, build_timeout())
        return self._folder / f"{key}.json"


def _as_key(request: Request) -> dict[str, object]:
    """As it was before requests had tools, so that an upgrade keeps the resolutions on disk."""
    return {name: value for name, value in asdict(request).items() if value or name != "tools"}


def no_install(refusal: Refusal, scrub: Callable[[str], str]) -> Run:
    clean = Refusal(refusal.kind, scrub(refusal.text))
    run = Run(verdict="no-install", reason=clean.summary, log=clean.text)
    blame_machine(run, folders=[])
    return run.model_copy(update={"may_recover": refusal.may_recover})


def has_expired(run: Run) -> bool:
    age = datetime.now(UTC) - datetime.fromisoformat(run.date)
    return run.verdict == "no-install" and age > NO_INSTALL_LIFETIME
