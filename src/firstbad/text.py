"""Small things that every message needs."""

import textwrap
from collections.abc import Callable

Log = Callable[[str], None]  # takes a line of progress, or a warning


def shorten(text: str, width: int) -> str:
    """On one line, and cut between words."""
    return textwrap.shorten(text, width, placeholder=" ...", break_on_hyphens=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
