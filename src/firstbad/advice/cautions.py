"""What is odd about an installation, apart from the faults in the table."""

from collections.abc import Iterator

from firstbad.advice.assessment import Installation
from firstbad.advice.summary import Candidate, Summary
from firstbad.model.revisions import order, packages


def unknown_releases(summary: Summary, mine: Installation) -> Iterator[str]:
    """For each axis whose version the index did not offer for the target, under that name."""
    for axis, version in packages(mine.pins).items():
        name = mine.name(axis)
        known = {order(each): pythons for each, pythons in summary.wheels.get(name, {}).items()}
        if mine.exists or not (known and mine.on_target) or known.get(order(version)):
            continue
        names = [axis, *(other for other, meant in summary.aliases.items() if meant == axis)]
        instead = next((other for other in names if summary.pythons(other, version)), None)
        if instead:
            yield f"For {summary.target}, pip has {version} as {instead}, and not as {name}."
        elif order(version) not in {order(each) for each in summary.versions(axis)}:
            yield f"The table knows no release {version} of {name}."


def rivals(summary: Summary, mine: Installation) -> Iterator[str]:
    """For each axis that is there a second time, under another name and at another version."""
    for name, version in mine.others.items():
        axis = summary.aliases.get(name, name)
        if axis in mine.pins and order(version) != order(mine.pins[axis]):
            yield (
                f"You also have {name} {version}, which clashes with {mine.name(axis)} "
                f"{mine.pins[axis]}. Use a new environment with only one of them."
            )


def misfits(mine: Installation, usual: Candidate) -> dict[str, tuple[str, str]]:
    """Dependencies that matter and are a major release away from the usual: theirs, and that."""

    def major(version: str) -> tuple[int, ...]:
        release = order(version)[0].release
        return release[:1] if release[0] else release[:2]

    pairs = {n: (mine.others[n], usual.install[n]) for n in usual.also if n in mine.others}
    return {name: pair for name, pair in pairs.items() if major(pair[0]) != major(pair[1])}
