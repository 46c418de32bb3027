from argparse import Namespace

from firstbad import api
from firstbad.cli.commands.run import as_keywords
from firstbad.cli.output import answer
from firstbad.report.shrunk import shrunk_text


def main(arguments: Namespace) -> int:
    shrunk = api.shrink(**as_keywords(arguments))
    answer(arguments.json, shrunk.model_dump(mode="json"), shrunk_text(shrunk))
    return 0 if shrunk.output else 1
