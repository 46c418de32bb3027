"""What the wheels alone show: that a combination cannot be installed, or cannot be loaded."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from packaging.version import Version

from firstbad.advice.assessment import INSTALLING, LOADING, Assessment, Fault, Installation
from firstbad.advice.summary import Summary
from firstbad.model.revisions import order, packages
from firstbad.results.facts import Link


def missing_wheels(summary: Summary, mine: Installation) -> Iterator[Fault]:
    if mine.exists or not (mine.on_target and mine.python):
        return
    for axis, version in packages(mine.pins).items():
        # With no wheel for any Python, it may have come from another installer, such as conda.
        pythons = summary.pythons(mine.name(axis), version)
        if pythons and mine.python not in pythons:
            span = " to ".join(dict.fromkeys([pythons[0], pythons[-1]]))
            detail = f"{mine.name(axis)} {version} is for Python {span}, and not for {mine.python}"
            yield Fault(INSTALLING, "no-install", detail, "static", "the package index")


class LinkGrid:
    def __init__(self, links: list[Link]) -> None:
        self._columns: dict[tuple[str, str], dict[object, list[Link]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for link in sorted(links, key=_host_version):
            (host, _), (plugin, release) = link.pins.items()
            self._columns[host, plugin][order(release)].append(link)

    def add_to(self, result: Assessment) -> None:
        mine = result.installation
        for (host, plugin), columns in self._columns.items():
            if not {host, plugin} <= packages(mine.pins).keys():
                continue
            version = order(mine.pins[host])
            coming = order(
                version[0].base_version
            )  # A preview is like the release that it leads to.
            column = columns.get(order(mine.pins[plugin]), [])
            before = column[: bisect_right(column, coming, key=_host_version)][-1:]
            after = column[bisect_left(column, coming, key=_host_version) :][:1]
            is_read = bool(before) and _host_version(before[0]) == version
            if is_read:
                result.links = before[0].loads
            else:
                result.untried.add(plugin)
            # A release that came after the grid was read is taken to be like its neighbours.
            if before and not any(link.loads for link in [*before, *after]):
                result.faults.append(_no_load(before[0], mine, is_read))


def _host_version(link: Link) -> tuple[Version, ...]:
    return order(next(iter(link.pins.values())))


def _no_load(link: Link, mine: Installation, is_read: bool) -> Fault:
    (host, version), (plugin, release) = link.pins.items()
    detail = (
        f"{mine.name(plugin)} {release} needs {link.missing}, "
        f"which {mine.name(host)} {version} does not have"
    )
    if is_read:
        return Fault(LOADING, "no-load", detail, "static", "the wheels")
    where = f"the wheels of {version}, the nearest release that was read"
    return Fault(LOADING, "no-load", detail, "inferred", where)
