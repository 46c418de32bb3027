from argparse import Namespace

from firstbad.cli.output import answer, log
from firstbad.config.project import Project
from firstbad.matrix.links import check_links
from firstbad.report.links import links_text
from firstbad.results.store import Store
from firstbad.testing.context import Context


def main(arguments: Namespace) -> int:
    project = Project()
    links = []
    with Context(log) as context:
        for host in check_links(project.require_matrix(), context):
            Store(project.results).save(host)
            links += host.links
    answer(arguments.json, {"links": [link.model_dump() for link in links]}, links_text(links))
    return 0
