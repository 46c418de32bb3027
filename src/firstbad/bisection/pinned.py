"""Pins as an end, and what such an end lacks for today's code."""

from dataclasses import replace

from firstbad.bisection.bounds import Pinned
from firstbad.bisection.probes import Probe, Probes
from firstbad.envs.planner import Day
from firstbad.model.revisions import PYTHON, Pins, as_requirements, packages
from firstbad.text import counted


def open_pinned(probes: Probes, factor: str | None, bound: Pinned) -> Probe:
    space = probes.space
    pins = {space.axis_for(name): version for name, version in bound.pins.items()}
    if space.axes and pins.keys() <= {*space.axes, PYTHON}:
        return probes.at(space.following(pins))
    if space.axes and space.axes[0] not in pins:
        pins = space.following(pins)
    lead = space.axes[0] if space.axes else factor
    pins = dict(sorted(pins.items(), key=lambda pin: (pin[0] != lead, pin[0] != PYTHON)))
    as_of = space.options.as_of
    if as_of is Day.OF_RELEASE and lead not in packages(pins):
        as_of = Day.TODAY
    words = [f"{name} {v}" for name, v in pins.items() if name == PYTHON or name in packages(pins)]
    more = f" and {counted(len(words) - 2, 'more pin')}" if len(words) > 2 else ""
    return probes.open(space.exactly(pins, as_of), ", ".join(words[:2]) + more)


def missing_pins(probes: Probes, factor: str | None, bound: Pinned, theirs: Pins) -> Pins:
    """What today's code needs and the end does not have, at the versions of the other end.

    The user never had another version of these, so they must not differ and become suspects. If the
    lock has one in a group that is not installed, the user did have that.
    """
    known = packages(theirs) | bound.spare
    spec = open_pinned(probes, factor, bound).spec
    exact = spec.request.exact
    spec = spec.requesting(prefer={name: v for name, v in known.items() if name not in exact})
    lacking = probes.pins(Probe(bound.name, spec)).keys() - bound.pins.keys() - {PYTHON}
    if lacking:  # The dependencies of its own pins are left to follow those.
        own = {name: v for name, v in exact.items() if probes.space.axis_for(name) in bound.pins}
        alone = spec.requesting(requirements=tuple(as_requirements(own)))
        lacking -= probes.pins(Probe(bound.name, alone)).keys()
    missing = {name: known[name] for name in sorted(known.keys() & {*lacking, *bound.elsewhere})}
    if not missing:
        return {}
    # On the Python of this end, they may not install.
    whole = open_pinned(probes, factor, replace(bound, pins=bound.pins | missing))
    return {} if probes.resolution(whole).failure else missing
