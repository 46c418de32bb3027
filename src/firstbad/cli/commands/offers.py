from argparse import Namespace

from firstbad.cli.output import answer, log
from firstbad.config.project import Project
from firstbad.matrix.locks import list_wheels, resolve_locks
from firstbad.matrix.progress import activity
from firstbad.model.revisions import label
from firstbad.report import words
from firstbad.results.findings import load_findings
from firstbad.results.store import Store
from firstbad.testing.context import Context


def main(arguments: Namespace) -> int:
    project = Project()
    matrix = project.require_matrix()
    offers = []
    with Context(log, rerun=arguments.rerun) as context:
        for offer in resolve_locks(matrix, load_findings(project, log, compare=False), context):
            Store(project.results).save(offer)
            offers.append(offer)
            activity.debug("working out exact pins for %s; %d done", matrix.target, len(offers))
        for wheels in list_wheels(matrix, context):
            Store(project.results).save(wheels)
    lines = [words.wrapped(f"{label(o.pins)}: {o.reason}", "", "    ") for o in offers if o.reason]
    solved = len(offers) - len(lines)
    lines.append(f"{solved} of {len(offers)} combinations resolve for {matrix.target}.")
    answer(arguments.json, {"offers": [offer.model_dump() for offer in offers]}, "\n".join(lines))
    return 0
