"""Make the answer whole: run the pins that it would advise, and search on if they still fail."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from firstbad.bisection.attempt import Advice, Attempt, Boundary
from firstbad.bisection.classifier import Classifier, follow
from firstbad.bisection.probes import Probe
from firstbad.bisection.swaps import Swaps, convict
from firstbad.envs.planner import Day
from firstbad.model.requirements import name_of
from firstbad.model.revisions import PYTHON, Revision, order
from firstbad.search.boundary import Side
from firstbad.search.subset import minimise
from firstbad.testing.oracles import fails_sooner

MOST_CAUSES = 8

Changes = Mapping[str, Revision]


def explain(
    attempt: Attempt,
    searched: Boundary,
    bad_end: Probe | None = None,
    good_end: Probe | None = None,
) -> list[Boundary]:
    """Every cause behind a boundary on a timeline. The bad end is the environment to be mended."""
    passing = searched.passing if _passes(searched.passing) else good_end or searched.passing
    remedy = Remedy(attempt, searched.classifier, passing, bad_end or searched.failing)
    return remedy.complete([convict(attempt, searched)], searched.factor)


class Remedy:
    """Changes to the user's failing environment, made as an installer would make them."""

    def __init__(
        self, attempt: Attempt, classifier: Classifier, passing: Probe, failing: Probe
    ) -> None:
        self._attempt, self._classifier, self._probes = attempt, classifier, attempt.probes
        self._passing, self._failing = passing, failing
        self._installed = self._probes.pins(failing)
        requested = map(name_of, failing.spec.request.requirements)
        self._requested = {PYTHON, *map(self._probes.space.axis_for, requested)}
        self._held = {PYTHON, *self._probes.space.axes}

    def complete(self, causes: Sequence[Boundary], searched: str | None = None) -> list[Boundary]:
        self._held |= {searched} if searched else set()
        found = list(causes)
        while True:
            while self._attempt.leads:
                found.append(convict(self._attempt, self._attempt.leads.pop(0)))
            changes = self._undoing(found)
            cause = None if self._works(changes) else self._next_cause(changes)
            if cause is None or _undo(cause).items() <= changes.items() or len(found) > MOST_CAUSES:
                break
            found.append(cause)
        working = changes if self._works(changes) else self._widened(changes, searched)
        advice = None if working is None else self._advice(self._with_its_pair(working))
        return [replace(cause, advice=advice) for cause in found]

    def _undoing(self, causes: list[Boundary]) -> Changes:
        """Where one package broke twice, go to the good release that lies beyond both."""
        changes: dict[str, Revision] = {}
        for name, version in (pin for cause in causes for pin in _undo(cause).items()):
            is_back = order(version) < order(self._installed.get(name))
            both = [changes.get(name, version), version]
            changes[name] = (min if is_back else max)(both, key=order)
        return changes

    def _next_cause(self, changes: Changes) -> Boundary | None:
        probe = self._open(changes)
        is_same_failure = self._classifier.side(probe, None) is Side.BAD
        if not probe.failures or self._probes.pins(probe) == self._probes.pins(self._passing):
            return None
        # The user's environment got past that point, so these changes themselves are to blame.
        if fails_sooner(probe.failures[0], self._classifier.oracle.example) and not is_same_failure:
            return None
        classifier = self._classifier if is_same_failure else follow(self._probes, probe, "other")
        if classifier is None or classifier.side(self._passing, None) is not Side.GOOD:
            return None
        cause = Swaps(self._attempt, classifier, self._passing, probe).convict(None)
        note = f"this is a second cause: with {_in_words(changes)}, the script still fails"
        return replace(cause, notes=(*cause.notes, note))

    def _widened(self, changes: Changes, searched: str | None) -> Changes | None:
        """With as little more of the passing environment as it takes."""
        safe = self._probes.pins(self._passing)
        names = [*changes, *sorted(safe | self._installed)]
        differing = [n for n in dict.fromkeys(names) if safe.get(n) != self._installed.get(n)]
        others = [name for name in differing if name not in changes]

        def taking(names: Collection[str]) -> Changes:
            return {n: safe.get(n) for n in differing if n in changes or n in names}

        def apply(names: frozenset[str], _: int) -> Side:
            # minimise() looks for the few changes that make a run bad; here that is "it works".
            return Side.BAD if self._works(taking(names)) else Side.GOOD

        likeliest = [name for name in others if name == searched]
        for group in ([], likeliest, [name for name in others if name in self._requested], others):
            if self._works(taking(group)):
                return taking(minimise(group, apply, searched).needed)
        return None

    def _with_its_pair(self, changes: Changes) -> Changes:
        """A simulator cannot tell whether an unusual pair works, so advise the usual one."""
        matrix, simulation = self._probes.space.matrix, self._failing.spec.setup.simulation
        if not (matrix and simulation and (lead := changes.get(matrix.lead))):
            return changes
        package = matrix.package(simulation.axis)
        usual = package.paired_with(lead) if package.pairing else simulation.version
        paired = {**changes, simulation.axis: usual}
        return paired if usual != simulation.version and self._works(paired) else changes

    def _advice(self, changes: Changes) -> Advice:
        probe = self._open(changes)
        # An installer moves dependencies by itself, but not the packages that depend on them.
        pins = self._probes.pins(probe)
        moved = {n: pins[n] for n in sorted(self._requested & pins.keys())}
        moved = {n: v for n, v in moved.items() if order(v) != order(self._installed.get(n))}
        return Advice({**changes, **moved}, probe)

    def _works(self, changes: Changes) -> bool:
        probe = self._open(changes)
        self._probes.run(probe, alone=True)  # Its runs so far may have been provisional.
        return self._classifier.side(probe, "advice") is Side.GOOD and _passes(probe)

    def _open(self, changes: Changes) -> Probe:
        space, installed = self._probes.space, self._installed
        if self._probes.resolution(self._failing).forced:  # No installer would have made it.
            spec = space.exactly({**installed, **changes}, Day.TODAY)
        else:
            pins = {**{n: v for n, v in installed.items() if n in self._held}, **changes}
            # Packages stay installed when nothing needs them any more, unless Python is new.
            staying = self._requested if PYTHON in changes else installed.keys()
            loose = [name for name in installed if name in staying and name not in pins]
            spec = space.exactly(pins, Day.TODAY, installed, loose).requesting(force=False)
        name = f"{_in_words(changes)} (the rest as in {self._failing.name})"
        return self._probes.open(spec, name, is_check=True)


def _passes(probe: Probe) -> bool:
    """For a probe on the good side, where output that is wrong in other lines counts too."""
    return any(run.passed for run in probe.runs)


def _undo(cause: Boundary) -> dict[str, Revision]:
    changes = {cause.factor: cause.sides.good}
    if not cause.separable:
        changes |= {name: sides.good for name, sides in cause.together.items()}
    return changes


def _in_words(changes: Changes) -> str:
    words = [f"{name} {version}" if version else f"no {name}" for name, version in changes.items()]
    return ", ".join(words) if len(words) <= 3 else f"{len(words)} other versions"
