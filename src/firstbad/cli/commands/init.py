from argparse import Namespace
from pathlib import Path

from firstbad.bisection.question import option
from firstbad.cli.output import answer, log
from firstbad.config import values
from firstbad.envs.catalog import Catalog
from firstbad.envs.interpreter import RUNNING
from firstbad.matrix.starter import start_project
from firstbad.sources.releases import Target
from firstbad.testing.context import Context


def main(arguments: Namespace) -> int:
    with option("init"):
        wanted = [values.requirement(text) for text in arguments.packages]
    with option("--python"):
        python = values.python_version(arguments.python or RUNNING)
    with Context(log) as context:
        target = Target(python, context.machine.platform)
        files = [
            str(path)
            for path in start_project(Path(), wanted, Catalog(context.index, None), target)
        ]
    text = (
        f"Wrote {' and '.join(files)}. Put your own scripts in cases/, then run `firstbad matrix`."
    )
    answer(arguments.json, {"files": files}, text)
    return 0
