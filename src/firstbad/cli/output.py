"""Findings go to standard output, progress to standard error."""

import json
import sys

from firstbad.report.escape import one_line

_STYLES = {
    "pass|fix|fixed": "green",
    "wrong result|wrong|crash|hang|regression|broke": "red",
    "no-install|no-load|not-run": "yellow",
}


def log(text: str) -> None:
    sys.stderr.write(one_line(text) + "\n")
    sys.stderr.flush()


def answer(as_json: bool, data: object, text: str) -> None:
    if as_json:
        print(json.dumps(data))
    else:
        show(text)


def show(text: str) -> None:
    """With the verdicts in colour on a terminal, and as plain lines anywhere else."""
    if not sys.stdout.isatty():
        print(text)
        return
    from rich.console import Console
    from rich.text import Text

    coloured = Text(text)
    for pattern, style in _STYLES.items():
        coloured.highlight_regex(rf"(?<![\w/.-])(?:{pattern})(?![\w/-])", style)
    Console().print(coloured, soft_wrap=True)
