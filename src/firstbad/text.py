"""Small things that every message needs."""

import re
import textwrap
from collections.abc import Callable, Sequence

Log = Callable[[str], None]  # takes a line of progress, or a warning


URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s@:]*:[^\s'\"]{0,500}|[^/\s]{1,500})@")


def without_credentials(text: str) -> str:
    """The text with no user name or password in any URL."""
    return URL_CREDENTIALS.sub("", text)


def shorten(text: str, width: int) -> str:
    """On one line, and cut between words."""
    return textwrap.shorten(text, width, placeholder=" ...", break_on_hyphens=False)


def joined(texts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
