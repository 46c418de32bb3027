"""Which of a repository's tags is a package's release."""

import contextlib
import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

_FILLER = {"v", "r", "rel", "release", "releases", "version", "ver", "tag", "py", "python"}


def tag_of(tags: Iterable[str], package: str, version: str) -> str | None:
    """Such as 1.2, v1.2.0, rel_1_2 or somelib/v1.2, but not another package's otherlib-1.2."""
    name, ranked = _words(package), []
    for tag in tags:
        for number in re.finditer(r"(?<!\d)(?<!\d\.)\d", tag):
            words, rest = _words(tag[: number.start()]), tag[number.start() :]
            if words <= name and _spells(rest, version):
                # Where packages share a repository, a bare version is the main one's.
                ranked.append((-len(words), rest != version, tag))
    return min(ranked)[-1] if ranked else None


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower())) - _FILLER


def _spells(text: str, version: str) -> bool:
    for spelling in (text, re.sub(r"(?<=\d)[_-](?=\d)", ".", text)):
        with contextlib.suppress(InvalidVersion):
            if Version(spelling) == Version(version):
                return True
    return False
