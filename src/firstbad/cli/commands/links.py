from argparse import Namespace

from firstbad.cli.output import answer, log
from firstbad.config.project import Project
from firstbad.matrix.links import check_links, read_profiles
from firstbad.matrix.progress import activity
from firstbad.report.links import links_text, profile_text
from firstbad.results.store import Store
from firstbad.testing.context import Context


def main(arguments: Namespace) -> int:
    project = Project()
    matrix, store = project.require_matrix(), Store(project.results)
    links, profiles = [], []
    with Context(log) as context:
        for host in check_links(matrix, context):
            store.save(host)
            links += host.links
            activity.debug("downloading and reading wheels; %d pairs checked", len(links))
        activity.debug("reading what each release of the plugin can run")
        for profile in read_profiles(matrix, context):
            store.save(profile)
            profiles.append(profile)
    data = {
        "links": [link.model_dump() for link in links],
        "profiles": [profile.model_dump() for profile in profiles],
    }
    answer(arguments.json, data, "\n".join([*map(profile_text, profiles), links_text(links)]))
    return 0
