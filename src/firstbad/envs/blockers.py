"""Resolve as of a date. Where a package blocks that, make the least exception for it alone.

The remedies, in order: move it forward to its first usable release; build it from source; and,
where the matrix allows, override the pin that holds it to a release that never got a wheel.
"""

import bisect
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta

from firstbad.envs.compile import UNDATED, Allowances
from firstbad.envs.request import Request, Resolution
from firstbad.envs.uv import OLD_BUILD_TOOLS, BuildTimeout, Refusal
from firstbad.model.revisions import order
from firstbad.sources.index import Index
from firstbad.sources.releases import Release, Target

MOST_REMEDIES = 60

_NO_WHEEL = re.compile(
    r"[Ww]heels (?:are required |are available )?for `([\w.-]+)`"
    r"|([A-Za-z][\w.-]*)(?:[=<>!][^\s]*)? ha(?:s|ve) no (?:usable )?wheels"
)
_TOO_NEW = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer")

Attempt = Callable[[Allowances], Resolution | Refusal]


class Unblocker:
    def __init__(self, request: Request, target: Target, index: Index, attempt: Attempt) -> None:
        self.request, self.target, self.index, self._attempt = request, target, index, attempt
        self._answers: list[tuple[Allowances, Resolution | Refusal]] = []

    def attempt(self, allow: Allowances) -> Resolution | Refusal:
        for asked, answer in self._answers:
            if asked == allow:
                return answer
        self._answers.append((allow, self._attempt(allow)))
        return self._answers[-1][1]

    def resolve(self) -> Resolution | Refusal:
        allow = Allowances()
        answer = self.attempt(allow)
        for _ in range(MOST_REMEDIES):
            if isinstance(answer, Resolution):
                return self._tidy(allow, answer)
            if (remedy := next(self._remedies(allow, answer), None)) is None:
                break
            allow, answer = remedy, self.attempt(remedy)
        return answer

    def _remedies(self, allow: Allowances, refusal: Refusal) -> Iterator[Allowances]:
        if isinstance(refusal, BuildTimeout):
            return
        if refusal.is_build_failure:
            # The date is for what gets installed. It should not hide the tools that build it.
            if tools := set(_TOO_NEW.findall(str(refusal))) - allow.build_tools:
                yield replace(allow, build_tools=allow.build_tools | tools)
            if allow.build_tools and allow.build_tools_date == UNDATED:
                yield replace(allow, build_tools_date=OLD_BUILD_TOOLS)
            return
        for name in _blockers(refusal):
            is_pinned = name in self.request.exact or name in allow.overridden
            if not is_pinned and name not in allow.moved:
                yield from self._move_forward(allow, name)
            if name not in _without_wheels(refusal) or name in allow.from_source:
                continue
            may_override = self.request.override_blockers and not is_pinned
            if self._can_build(name, pure_only=may_override or self.target.foreign):
                yield replace(allow, from_source=allow.from_source | {name})
            if may_override:
                yield from self._override(allow, name, refusal)

    def _move_forward(self, allow: Allowances, name: str) -> Iterator[Allowances]:
        if self.request.as_of is None:
            return
        arrivals = []
        for release in self._candidates(name):
            files = release.files if name in allow.from_source else release.wheels(self.target)
            if uploads := [file.uploaded for file in files if file.uploaded]:
                arrivals.append(min(uploads) + timedelta(seconds=1))
        moves = [
            replace(allow, moved={**allow.moved, name: moment})
            for moment in sorted(arrivals)
            if moment > self.request.as_of
        ]

        def unblocks(move: Allowances) -> bool:
            answer = self.attempt(move)
            return isinstance(answer, Resolution) or name not in _blockers(answer)

        if moves and unblocks(moves[0]):
            yield moves[0]
        elif moves[1:] and unblocks(moves[-1]):
            yield moves[bisect.bisect_left(moves, True, 1, len(moves) - 1, key=unblocks)]

    def _override(self, allow: Allowances, name: str, refusal: Refusal) -> Iterator[Allowances]:
        wanted = re.search(rf"\b{re.escape(name)}[=>]=?(\d+(?:\.\d+)*)", str(refusal))
        for release in self._candidates(name):
            is_new_enough = not wanted or order(release.version) >= order(wanted[1])
            if is_new_enough and release.wheels(self.target):
                yield replace(allow, overridden=allow.overridden | {name: release.version})

    def _candidates(self, name: str) -> list[Release]:
        return [r for r in self.index.releases(name) if r.is_final and not r.yanked]

    def _can_build(self, name: str, *, pure_only: bool) -> bool:
        files = [file for release in self.index.releases(name) for file in release.files]
        is_pure = all(file.name.endswith("-any.whl") for file in files if file.is_wheel)
        return any(not file.is_wheel for file in files) and (is_pure or not pure_only)

    def _tidy(self, allow: Allowances, answer: Resolution) -> Resolution:
        """Take back any move that was needless after all, and write down the rest."""
        refusals = [past for _, past in self._answers if isinstance(past, Refusal)]
        for name in list(allow.moved):
            if all(_blockers(refusal) != [name] for refusal in refusals):
                fewer = replace(allow, moved={k: v for k, v in allow.moved.items() if k != name})
                if isinstance(other := self.attempt(fewer), Resolution):
                    allow, answer = fewer, other
        for names, note in (
            (allow.moved, "moved forward to {}, its first usable release"),
            (allow.overridden, "overridden to {}: the release that is asked for has no wheel"),
            (allow.from_source, "{} built from source, having no usable wheel"),
            (allow.build_tools, "{} is newer than the date, since a source build needs it"),
        ):
            present = sorted(answer.pins.keys() & set(names))
            answer.notes += [f"{name} {note.format(answer.pins[name])}" for name in present]
        return answer


def _without_wheels(refusal: Refusal) -> list[str]:
    return [hinted or stated for hinted, stated in _NO_WHEEL.findall(str(refusal))]


def _blockers(refusal: Refusal) -> list[str]:
    return list(dict.fromkeys([*_without_wheels(refusal), *_TOO_NEW.findall(str(refusal))]))
