"""The ways a command can fail. Neither kind is ever a verdict."""

from collections.abc import Iterable


class FirstbadError(Exception):
    """Base of every error that firstbad raises on purpose."""

    exit_status = 3


class UsageError(FirstbadError):
    """A mistake in the arguments, matrix.toml or a case."""

    exit_status = 2


class HarnessError(FirstbadError):
    """The harness could not work. The message gives the cause and a next step."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "there are none"
    return "expected one of: " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
