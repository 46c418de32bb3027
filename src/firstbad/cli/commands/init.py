from argparse import Namespace
from pathlib import Path

from firstbad.cli.output import answer, log
from firstbad.config import values
from firstbad.config.rules import Rules
from firstbad.envs.catalog import Catalog
from firstbad.matrix.starter import start_project
from firstbad.model.revisions import RUNNING_PYTHON, order
from firstbad.sources.releases import Target
from firstbad.testing.context import Context


def main(arguments: Namespace) -> int:
    with values.blaming("init"):
        wanted = [values.requirement(text) for text in arguments.packages]
    with values.blaming("--python"):
        pythons = set(map(values.python_version, arguments.python or [RUNNING_PYTHON]))
    with Context(log) as context:
        platform = context.machine.platform
        targets = [Target(python, platform) for python in sorted(pythons, key=order)]
        catalog = Catalog(context.index, Rules(None, platform))
        files = [str(path) for path in start_project(Path(), wanted, catalog, targets)]
    text = (
        f"Wrote {' and '.join(files)}. Put your own scripts in cases/, then run `firstbad matrix`."
    )
    answer(arguments.json, {"files": files}, text)
    return 0
