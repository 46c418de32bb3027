from argparse import Namespace

from firstbad.cli.output import answer, say
from firstbad.declare.project import Project
from firstbad.jobs.links import check_links
from firstbad.lab.lab import Lab
from firstbad.record.store import Store
from firstbad.show.links import links_text


def main(arguments: Namespace) -> int:
    project = Project()
    links = []
    with Lab(say) as lab:
        for host in check_links(project.require_matrix(), lab):
            Store(project.results).save(host)
            links += host.links
    answer(arguments.json, {"links": [link.model_dump() for link in links]}, links_text(links))
    return 0
