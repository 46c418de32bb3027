from argparse import Namespace
from typing import Any

from firstbad import api
from firstbad.cli.output import answer, log
from firstbad.report.answers import record_text


def main(arguments: Namespace) -> int:
    record = api.run(**as_keywords(arguments))
    answer(arguments.json, record.model_dump(mode="json"), record_text(record))
    return 0 if record.verdict == "pass" else 1


def as_keywords(arguments: Namespace) -> dict[str, Any]:
    """The options are named as the API's arguments are."""
    about_output = ("command", "json", "markdown")
    options = {k: v for k, v in vars(arguments).items() if k not in about_output}
    return options | {"progress": log}
