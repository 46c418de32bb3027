"""What to install afresh, on one Python: with the GPU, and without it."""

from dataclasses import dataclass

from firstbad.advice.choices import Choice
from firstbad.report.commands import requirements
from firstbad.report.site.catalog import Catalog


@dataclass(frozen=True)
class Extra:
    """What to install instead, for someone who also uses an optional package."""

    package: str
    choice: Choice
    added: list[str]  # empty where the other versions have to change too
    faults: list[str]  # the cases that only it has, or may have


@dataclass(frozen=True)
class Pick:
    heading: str
    choice: Choice
    extras: list[Extra]


def picks(catalog: Catalog, python: str | None) -> list[Pick]:
    axes = frozenset(catalog.summary.axes) - set(catalog.extras)
    wanted = {"Recommended": axes}
    if catalog.plugins:
        wanted = {"With the GPU": axes, "Without the GPU": axes - set(catalog.plugins)}
    found = []
    for heading, each in wanted.items():
        if each and (choice := catalog.adviser.recommend(each, python)):
            extras = [_extra(catalog, axis, each, choice) for axis in catalog.extras]
            found.append(Pick(heading, choice, [*filter(None, extras)]))
    return found


def _extra(catalog: Catalog, axis: str, axes: frozenset[str], base: Choice) -> Extra | None:
    choice = catalog.adviser.recommend(axes | {axis}, base.candidate.python)
    if choice is None:
        return None
    before, after = requirements(base.candidate), requirements(choice.candidate)
    is_same_base = all(choice.candidate.pins[a] == base.candidate.pins[a] for a in axes)
    added = [each for each in after if each not in before] if is_same_base else []
    faults = [case for case in _doubts(choice) if case not in _doubts(base)]
    return Extra(catalog.name(axis), choice, added, faults)


def _doubts(choice: Choice) -> list[str]:
    return [*choice.assessment.failing, *(each.case for each in choice.assessment.unfixed)]
