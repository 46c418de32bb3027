"""All reading of what uv prints, to tell a fact about the versions from a fault."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from firstbad.errors import HarnessError, IndexFault
from firstbad.runner.faults import NO_SPACE
from firstbad.text import shorten, without_credentials

# uv steps over a release that it cannot use in silence. Only its resolver's log tells.
RESOLVER_LOG = {"RUST_LOG": "uv_resolver=debug"}

QUICK_BUILD = 60  # seconds

_LOG_LINE = re.compile(r"^(?:DEBUG|WARN) .*\n?", re.MULTILINE)
_NO_NETWORK = re.compile(
    r"Request failed|Failed to fetch|error sending request|HTTP status|network was disabled"
    r"|connectivity is disabled|could not be queried|network timeout|returned a 40[13]"
)
_NOT_A_PACKAGE = re.compile(
    r".*(?:Failed to read from zip file|Failed to extract archive|Hash mismatch"
    r"|invalid metadata.*(?:field `?Name`? not found|[Hh]eader)).*"
)
_KINDS: dict["Kind", str] = {
    "build": r"Failed to (?:download and )?build",
    "conflict": r"No solution found",
    "invalid wheel": r"wheel is invalid|invalid package format|Wheel version does not match"
    r"|[Mm]etadata (?:name|version).* does not match"
    r"|failed to open file `[^`]*\.dist-info/\w+`: No such file",
}
_NO_WHEEL = re.compile(
    r"[Ww]heels (?:are required |are available )?for `([\w.-]+)`"
    r"|([A-Za-z][\w.-]*)(?:[=<>!][^\s]*)? ha(?:s|ve) no (?:usable )?wheels"
)
_TOO_NEW = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer")
_RESOLVER_STEP = re.compile(
    r"^DEBUG (Searching for a compatible version of|Selecting:|No compatible version found for:) "
    r"([\w.-]+)",
    re.MULTILINE,
)

Kind = Literal["conflict", "invalid wheel", "build", "slow build"]


class Refusal(Exception):
    """These versions cannot be installed."""

    def __init__(self, kind: Kind, text: str, seconds: float = 0) -> None:
        super().__init__(text)
        self.kind, self.text = kind, text
        # The machine may only lack a compiler, so a build that fails quickly is tried every time.
        self.may_recover = kind == "build" and seconds < QUICK_BUILD

    @property
    def summary(self) -> str:
        """The causes on one line, without the hints, which are about uv's options."""
        causes = re.split(r"\n\s*(?:hint:|\[std)", self.text)[0]
        labels = r"error: No solution found when resolving dependencies|error:|cause:"
        return shorten(re.sub(labels, "", causes), 400)

    @property
    def without_wheels(self) -> list[str]:
        return [hinted or stated for hinted, stated in _NO_WHEEL.findall(self.text)]

    @property
    def too_new(self) -> list[str]:
        return _TOO_NEW.findall(self.text)

    @property
    def blockers(self) -> list[str]:
        return list(dict.fromkeys([*self.without_wheels, *self.too_new]))

    def lowest_wanted(self, package: str) -> str | None:
        found = re.search(rf"\b{re.escape(package)}[=>]=?(\d+(?:\.\d+)*)", self.text)
        return found[1] if found else None


@dataclass(frozen=True)
class Detours:
    """What the resolver could not use on the way to its answer."""

    not_found: set[str]  # The index showed no version in the range that was wanted.
    passed_over: set[str]  # The best version was unusable, as when it has no wheel.


def read_detours(log: str) -> Detours:
    """Raises IndexFault if the resolver was sent something else in place of a package."""
    if found := _NOT_A_PACKAGE.search(log.partition("[std")[0]):
        raise _not_a_package(found[0])
    steps = [(words.split()[0], name) for words, name in _RESOLVER_STEP.findall(log)]
    searches = [
        (name, outcome)
        for (step, name), (outcome, _) in pairwise([*steps, ("", "")])
        if step == "Searching"
    ]
    return Detours(
        not_found={name for name, outcome in searches if outcome == "No"},
        passed_over={name for name, outcome in searches if outcome not in ("No", "Selecting:")},
    )


def read_failure(log: str, seconds: float) -> Refusal | HarnessError:
    text = _LOG_LINE.sub("", log)
    text = without_credentials(text[max(0, text.find("error: ")) :].strip())
    if len(text) > 16_000:
        text = f"{shorten(text[:4000], 3900)}\n[...]\n" + text[-12_000:].partition("\n")[2]
    uvs_own_words = re.split(r"\[std(?:out|err)\]", text)[0]  # The rest is a build's output.
    if NO_SPACE.search(text):
        return HarnessError(
            "the disk is full; free some space, run `firstbad cache --clear`, or move "
            f"FIRSTBAD_CACHE_DIR. uv said:\n{text}"
        )
    if _NO_NETWORK.search(uvs_own_words):
        return IndexFault("the package index could not be reached", text)
    if _NOT_A_PACKAGE.search(uvs_own_words):
        return _not_a_package(text)
    for kind, pattern in _KINDS.items():
        if re.search(pattern, text):
            return Refusal(kind, re.sub(r"\b\w+://[^\s`)]+", "<address>", text), seconds)
    return HarnessError(
        "uv failed for a reason that says nothing about the versions; if a second try fails too, "
        f"run `firstbad cache --clear`. uv said:\n{text}"
    )


def _not_a_package(evidence: str) -> IndexFault:
    cause = "the index sent something that is not the package, such as a login page"
    return IndexFault(cause, without_credentials(evidence))
