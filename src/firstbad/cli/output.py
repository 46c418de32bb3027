"""Findings go to standard output, progress to standard error."""

import json
import sys

from firstbad.report.escape import one_line


def log(text: str) -> None:
    sys.stderr.write(one_line(text) + "\n")
    sys.stderr.flush()


def answer(as_json: bool, data: object, text: str) -> None:
    print(json.dumps(data) if as_json else text)
