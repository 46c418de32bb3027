"""Take out of a text whatever would tell who ran it, or where."""

import getpass
import os
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(?:^|_)(?:API)?KEY(?:_ID)?$")
_USER_INFO = re.compile(r"(?<=://)[^/\s@]{1,500}@")
# These identify nobody, and are ordinary words in error messages.
_COMMON_NAMES = {"root", "user", "admin", "runner", "test", "localhost", "mac", "main"}


@dataclass(frozen=True)
class Scrubber:
    folders: Mapping[str, str]
    private: tuple[tuple[re.Pattern[str], str], ...]

    @classmethod
    def for_this_user(cls, index_addresses: Iterable[str]) -> Self:
        secrets = {v for k, v in os.environ.items() if _SECRET_NAME.search(k) and len(v) >= 6}
        hosts = set()
        for address in index_addresses:
            parts = urlsplit(address)
            hosts.add(parts.netloc.rpartition("@")[2] or parts.path)
            secrets |= {
                form for s in [parts.password or parts.username] if s for form in (s, unquote(s))
            }
        names = {os.environ.get("USER", ""), _login(), Path.home().name}
        machines = {platform.node(), platform.node().partition(".")[0]}
        patterns = [
            (_any_of(secrets), "<secret>"),
            (rf"(?:\w{{1,10}}://)?(?:{_any_of(hosts)})[^\s'\"`)]*", "<index>"),
            (rf"\b(?:{_any_of(_telling(machines))})\b", "<host>"),
            (rf"\b(?:{_any_of(_telling(names))})\b", "<user>"),
        ]
        scrubber = cls({}, tuple((re.compile(pattern), word) for pattern, word in patterns))
        return scrubber.knowing({str(Path.cwd()): "<project>"} | {str(Path.home()): "~"})

    def knowing(self, folders: Mapping[str, str]) -> Self:
        spellings = {
            spelling: word
            for folder, word in folders.items()
            for spelling in (folder, os.path.realpath(folder))
            if len(spelling) > 1
        }
        return type(self)({**self.folders, **spellings}, self.private)

    def places(self, text: str) -> str:
        for folder in sorted(self.folders, key=len, reverse=True):
            if folder in text:
                text = re.sub(rf"{re.escape(folder)}(?![\w-])", self.folders[folder], text)
        return text

    def __call__(self, text: str) -> str:
        text = _USER_INFO.sub("", self.places(text))
        for pattern, word in self.private:
            text = pattern.sub(word, text)
        return text


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True))) or "(?!)"


def _telling(names: set[str]) -> set[str]:
    return {name for name in names if len(name) >= 3} - _COMMON_NAMES


def _login() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return ""
