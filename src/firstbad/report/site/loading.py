"""Which release of a plugin loads with which release of its host."""

from collections import defaultdict
from dataclasses import dataclass

from firstbad.model.revisions import order
from firstbad.report.site.marks import Mark
from firstbad.results.facts import Link


@dataclass(frozen=True)
class LinkTable:
    host: str
    plugin: str
    rows: dict[str, dict[str, Link]]  # by the host's release, then the plugin's

    @property
    def columns(self) -> list[str]:
        return sorted({release for row in self.rows.values() for release in row}, key=order)

    def loading(self, version: str) -> list[str]:
        return [release for release, link in self.rows[version].items() if link.loads]


def link_tables(links: list[Link]) -> list[LinkTable]:
    tables: dict[tuple[str, ...], dict[str, dict[str, Link]]] = defaultdict(dict)
    for link in links:
        version, release = link.pins.values()
        tables[tuple(link.pins)].setdefault(version, {})[release] = link
    return [LinkTable(host, plugin, rows) for (host, plugin), rows in tables.items()]


def link_mark(link: Link) -> Mark:
    if link.loads:
        return Mark("links", "static", "loads")
    return Mark("no-load", "static", "does not load")
