"""Logs, signatures and names come from other people's machines. Here they are kept as text."""

import re

# Control characters, and the ones that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|^[#+=-]|(?<=^\d)\.(?= )")
_AUTOLINK = re.compile(r":(?=//)|(?<=www)\.|@")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def xml(text: str) -> str:
    """Without the characters that XML cannot hold even when they are escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def markdown(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _AUTOLINK.sub(r"\\\g<0>", _MARKUP.sub(r"\\\g<0>", text))


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def spreadsheet(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
