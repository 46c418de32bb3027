"""Resolve as of a date. Where a package blocks that, make the least exception for it alone.

Pure Python with no wheel is built from source, as pip would have done. Native code is slow to build
and often fails, so it first moves forward to its first usable wheel. docs/environments.md has more.
"""

import bisect
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from firstbad.envs.compile import UNDATED, Allowances, Answer, Compiler
from firstbad.envs.messages import Refusal
from firstbad.envs.request import Request, Resolution
from firstbad.envs.uv import OLD_BUILD_TOOLS
from firstbad.errors import UsageError
from firstbad.model.revisions import order
from firstbad.sources.releases import Release

MOST_REMEDIES = 60


class Unblocker:
    def __init__(self, request: Request, compiler: Compiler, *, builds_first: bool) -> None:
        self._request, self._compiler, self._builds_first = request, compiler, builds_first
        self._target, self._index = compiler.target, compiler.index
        self._answers: list[tuple[Allowances, Answer]] = []
        self._passed_over: list[str] = []

    def resolve(self) -> Answer:
        allow, answer = self._unblock(Allowances())
        if isinstance(answer, Refusal):
            return answer
        for name in self._passed_over if self._builds_first else ():  # It grows on the way.
            allow, answer = self._take_newer_source(name, allow, answer)
        return self._with_notes(*self._without_needless_moves(allow, answer))

    def _attempt(self, allow: Allowances) -> Answer:
        for asked, answer in self._answers:
            if asked == allow:
                return answer
        answer, passed_over = self._compiler.compile(self._request, allow)
        self._answers.append((allow, answer))
        self._passed_over += sorted(passed_over.difference(self._passed_over))
        return answer

    def _unblock(self, allow: Allowances) -> tuple[Allowances, Answer]:
        answer = self._attempt(allow)
        for _ in range(MOST_REMEDIES):
            remedy = self._allow_passed_over(allow)
            if remedy is None and isinstance(answer, Refusal):
                remedy = self._remedy(allow, answer)
            if remedy is None:
                break
            allow, answer = remedy, self._attempt(remedy)
        return allow, answer

    def _allow_passed_over(self, allow: Allowances) -> Allowances | None:
        """Asked for wheels only, uv falls back on older releases where pip would have built."""
        untried = set(self._passed_over) - allow.from_source if self._builds_first else set()
        names = {name for name in untried if self._newest_is_pure_source(name)}
        return replace(allow, from_source=allow.from_source | names) if names else None

    def _remedy(self, allow: Allowances, refusal: Refusal) -> Allowances | None:
        if refusal.kind == "build":
            # The date is for what gets installed. It should not hide the tools that build it.
            if tools := set(refusal.too_new) - allow.build_tools:
                return replace(allow, build_tools=allow.build_tools | tools)
            if allow.build_tools and allow.build_tools_date == UNDATED:
                return replace(allow, build_tools_date=OLD_BUILD_TOOLS)
            return None
        # uv also names a package whose ancient releases, which it fell back on, have no wheels.
        blockers = sorted(refusal.blockers, key=self._newest_has_wheel)
        remedies = (r for name in blockers for r in self._remedies(name, allow, refusal))
        return next(remedies, None)

    def _remedies(self, name: str, allow: Allowances, refusal: Refusal) -> Iterator[Allowances]:
        is_pinned = name in self._request.exact or name in allow.overridden
        lacks_wheel = name in refusal.without_wheels and name not in allow.from_source
        from_source = replace(allow, from_source=allow.from_source | {name})
        if name in refusal.too_new and name not in allow.undated and self._has_no_dates(name):
            yield replace(allow, undated=allow.undated | {name})
        if lacks_wheel and self._builds_first and self._is_pure(name) and self._sources(name):
            yield from_source
        if not is_pinned and name not in allow.moved:
            yield from self._move_forward(name, allow)
        if not lacks_wheel:
            return
        may_override = self._request.override_blockers and not is_pinned
        may_compile = self._request.may_compile and not (may_override or self._target.foreign)
        has_source = any(not file.is_wheel for r in self._index.releases(name) for file in r.files)
        if has_source and (may_compile or self._is_pure(name)):
            yield from_source
        if may_override:
            yield from self._override(name, allow, refusal.lowest_wanted(name))

    def _move_forward(self, name: str, allow: Allowances) -> Iterator[Allowances]:
        if self._request.as_of is None:
            return
        arrivals = []
        for release in self._finals(name):
            files = release.files if name in allow.from_source else release.wheels(self._target)
            if uploads := [file.uploaded for file in files if file.uploaded]:
                arrivals.append(min(uploads) + timedelta(seconds=1))
        moves = [
            replace(allow, moved={**allow.moved, name: moment})
            for moment in sorted(arrivals)
            if moment > self._request.as_of
        ]

        def unblocks(move: Allowances) -> bool:
            answer = self._attempt(move)
            return isinstance(answer, Resolution) or name not in answer.blockers

        if moves and unblocks(moves[0]):
            yield moves[0]
        elif moves[1:] and unblocks(moves[-1]):
            yield moves[bisect.bisect_left(moves, True, 1, len(moves) - 1, key=unblocks)]

    def _override(self, name: str, allow: Allowances, lowest: str | None) -> Iterator[Allowances]:
        for release in self._finals(name):
            is_new_enough = lowest is None or order(release.version) >= order(lowest)
            if is_new_enough and release.wheels(self._target):
                yield replace(allow, overridden=allow.overridden | {name: release.version})

    def _take_newer_source(
        self, name: str, allow: Allowances, answer: Resolution
    ) -> tuple[Allowances, Resolution]:
        """The same where the release with no wheel is only the newest that a requirement allows."""
        chosen = order(answer.pins.get(name, "0"))
        newer = {r.version for r in self._sources(name) if order(r.version) > chosen}
        if newer and name not in {*allow.from_source, *self._request.exact} and self._is_pure(name):
            wider, other = self._unblock(replace(allow, from_source=allow.from_source | {name}))
            if isinstance(other, Resolution) and other.pins.get(name) in newer:
                return wider, other
        return allow, answer

    def _without_needless_moves(
        self, allow: Allowances, answer: Resolution
    ) -> tuple[Allowances, Resolution]:
        """Where uv named several blockers at once, moving one of them may have been enough."""
        refusals = [past for _, past in self._answers if isinstance(past, Refusal)]
        for name in list(allow.moved):
            if all(refusal.blockers != [name] for refusal in refusals):
                fewer = replace(allow, moved={k: v for k, v in allow.moved.items() if k != name})
                if isinstance(other := self._attempt(fewer), Resolution):
                    allow, answer = fewer, other
        return allow, answer

    def _with_notes(self, allow: Allowances, answer: Resolution) -> Resolution:
        for names, note in (
            (allow.moved, "moved forward to {}, its first usable release"),
            (allow.undated, "{} is today's, since the index gives no dates for it"),
            (allow.overridden, "overridden to {}: the release that is asked for has no wheel"),
            (allow.from_source, "{} built from source, having no usable wheel"),
            (allow.build_tools, "{} is newer than the date, since a source build needs it"),
        ):
            present = sorted(answer.pins.keys() & set(names))
            answer.notes += [f"{name} {note.format(answer.pins[name])}" for name in present]
        answer.moved = sorted(answer.pins.keys() & allow.moved.keys())
        answer.overridden = sorted(answer.pins.keys() & allow.overridden.keys())
        return answer

    def _finals(self, name: str) -> list[Release]:
        return [r for r in self._index.releases(name) if r.is_final and not r.yanked]

    def _sources(self, name: str) -> list[Release]:
        """The releases up to the date that can only be had as source."""
        return [r for r in self._installable(name) if r.needs_building(self._target)]

    def _newest_has_wheel(self, name: str) -> bool:
        as_of = self._request.as_of
        wheels = [file for r in self._installable(name)[-1:] for file in r.wheels(self._target)]
        return any(not (as_of and file.uploaded and file.uploaded >= as_of) for file in wheels)

    def _newest_is_pure_source(self, name: str) -> bool:
        newest = self._installable(name)[-1:]
        return any(r.needs_building(self._target) for r in newest) and self._is_pure(name)

    def _installable(self, name: str) -> list[Release]:
        as_of = self._request.as_of
        return [
            release
            for release in self._finals(name)
            if not (as_of and release.uploaded and release.uploaded >= as_of)
            and not release.why_uninstallable(self._target)
        ]

    def _is_pure(self, name: str) -> bool:
        return not any(file.is_native for r in self._index.releases(name) for file in r.files)

    def _has_no_dates(self, name: str) -> bool:
        if any(release.uploaded for release in self._index.releases(name)):
            return False
        if self._request.date_is_required:
            raise UsageError(
                f"the index gives no upload dates for {name}, so a date cannot be used; give "
                "versions or pins"
            )
        return True
