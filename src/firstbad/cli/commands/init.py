from argparse import Namespace
from pathlib import Path

from firstbad.bisection.question import option
from firstbad.cli.output import answer, say
from firstbad.config import values
from firstbad.envs.catalog import Catalog
from firstbad.envs.interpreter import RUNNING
from firstbad.matrix.starter import start_project
from firstbad.sources.releases import Target
from firstbad.testing.context import Lab


def main(arguments: Namespace) -> int:
    with option("init"):
        wanted = [values.requirement(text) for text in arguments.packages]
    with option("--python"):
        python = values.python_version(arguments.python or RUNNING)
    with Lab(say) as lab:
        target = Target(python, lab.machine.platform)
        files = [
            str(path) for path in start_project(Path(), wanted, Catalog(lab.index, None), target)
        ]
    text = (
        f"Wrote {' and '.join(files)}. Put your own scripts in cases/, then run `firstbad matrix`."
    )
    answer(arguments.json, {"files": files}, text)
    return 0
