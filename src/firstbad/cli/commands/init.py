import os
from argparse import Namespace
from pathlib import Path

from firstbad.cli.output import answer, log
from firstbad.config import values
from firstbad.config.project import Project
from firstbad.config.rules import Rules
from firstbad.envs.catalog import Catalog
from firstbad.errors import UsageError
from firstbad.files import write_atomically
from firstbad.matrix import workflow
from firstbad.matrix.library_starter import library_matrix
from firstbad.matrix.starter import first_files
from firstbad.model.revisions import RUNNING_PYTHON, order
from firstbad.sources.releases import Target
from firstbad.testing.context import Context

HERE, MATRIX = Path(), Path("matrix.toml")


def main(arguments: Namespace) -> int:
    with values.blaming("init"):
        wanted = [values.requirement(text) for text in arguments.packages]
    with values.blaming("--python"):
        pythons = sorted(set(map(values.python_version, arguments.python or ())), key=order)
    if arguments.source and not arguments.workflow:
        raise UsageError("--source is for the workflow; add --workflow")
    workflow_file = workflow.workflow_path(HERE)
    if arguments.workflow and os.path.lexists(workflow_file):
        raise UsageError(f"{workflow_file} exists already; edit it, or delete it to get a new one")
    given = arguments.source
    source = workflow.checked_source(given) if given else workflow.own_source()

    files, steps = {}, []
    if not os.path.lexists(MATRIX):
        files = _start_matrix(wanted, pythons)
        first = "Put your own scripts in cases/" if wanted else "Look it over"
        steps.append(f"{first}, then run `firstbad matrix`.")
    elif wanted or pythons or not arguments.workflow:
        other = "run init in an empty folder" if wanted else "delete it to start again"
        raise UsageError(f"{MATRIX} exists already; edit it, or {other}")
    else:
        Project().require_matrix()
    if arguments.workflow:
        files[workflow_file] = workflow.workflow_text(HERE, source)
        if not source:
            steps.append(
                "\nThe workflow fails until you fill in its line FIRSTBAD_SOURCE with the git URL "
                "that firstbad is to be installed from."
            )
        steps.append(
            '\nOn GitHub, set Settings > Pages > Source to "GitHub Actions". Commit and push the '
            "workflow with matrix.toml, then start it with `gh workflow run firstbad.yml`."
        )
    for path, text in files.items():
        write_atomically(path, text)
    names = list(map(str, files))
    text = " ".join([f"Wrote {' and '.join(names)}.", *steps]).replace(" \n", "\n")
    answer(arguments.json, {"files": names}, text)
    return 0


def _start_matrix(wanted: list[str], pythons: list[str]) -> dict[Path, str]:
    with Context(log) as context:
        if not wanted:
            return {MATRIX: library_matrix(HERE, context, pythons)}
        platform = context.machine.platform
        targets = [Target(python, platform) for python in pythons or [RUNNING_PYTHON]]
        return first_files(HERE, wanted, Catalog(context.index, Rules(None, platform)), targets)
