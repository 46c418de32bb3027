from argparse import Namespace

from firstbad import api
from firstbad.cli.commands.run import as_keywords
from firstbad.cli.output import answer, log
from firstbad.report import words
from firstbad.report.answers import bisection_text, markdown_block


def main(arguments: Namespace) -> int:
    found = api.bisect(**as_keywords(arguments))
    block = markdown_block(found) if found.changes else ""
    answer(
        arguments.json, found.model_dump(mode="json") | {"markdown": block}, bisection_text(found)
    )
    if arguments.json and found.cached_runs:
        log(words.reused(found.cached_runs, "run"))
    return 0 if found.changes else 1
