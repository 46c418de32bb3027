"""An index and a tester in memory, so that a whole search takes milliseconds."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from firstbad.bisection.options import RunOptions, SearchOptions
from firstbad.bisection.probes import Probes
from firstbad.bisection.search import search
from firstbad.bisection.space import Space
from firstbad.config.case import Case
from firstbad.envs.planner import Planner
from firstbad.envs.request import Resolution
from firstbad.model.machine import Machine
from firstbad.model.requirements import name_of
from firstbad.model.runs import Run
from firstbad.sources.index import Index
from firstbad.sources.releases import File, Release
from firstbad.testing.results import Result

MACHINE = Machine(platform="linux-x86_64", os="made up", chip="made up")
PASS = Run(verdict="pass")
NO_INSTALL = Run(verdict="no-install", reason="it does not build")


def error(message, line=1, *, in_import=False):
    kind = "ImportError" if in_import else "ValueError"
    signature = f"{kind}: {message}"
    facts = {"ended_by": "exit", "exception": kind, "in_import": in_import}
    return Run(verdict="crash", signature=signature, lines=[line], **facts)


class World(Index):
    """Packages with releases 1.0 to n.0, a day apart. The first depends on all the others.

    `behaviour` takes each installed package's release number, and `python`, and returns a Run.
    """

    def __init__(self, counts, behaviour, pythons=("3.11",)):
        self.behaviour, self.pythons, self.top = behaviour, pythons, next(iter(counts))
        self.runs, self.resolutions = defaultdict(list), {}
        self.listing = {
            name: [_release(name, n) for n in range(1, count + 1)] for name, count in counts.items()
        }

    def releases(self, name, *, fresh=True):
        return self.listing.get(name, [])

    def resolve(self, spec):
        if spec.key not in self.resolutions:
            request = spec.request
            names = set(map(name_of, request.requirements))
            names |= self.listing.keys() if self.top in names else set()
            pins = {name: self._newest(name, request.as_of) for name in names} | request.prefer
            pins = {name: pins[name] for name in sorted(names - set(request.without))}
            self.resolutions[spec.key] = Resolution(pins=pins | request.exact)
        return self.resolutions[spec.key]

    def test(self, spec, case, runs=1, provisional=False):
        resolution, python = self.resolve(spec), spec.target.python
        known = self.runs[str(resolution.pins), python]
        numbers = {name: int(float(version)) for name, version in resolution.pins.items()}
        while len(known) < runs and all(run.is_judged for run in known[-1:]):
            known.append(self.behaviour(numbers | {"python": int(python.split(".")[1])}))
        return Result(spec, case, resolution, python, MACHINE, list(known), new_runs=len(known))

    def prepare(self, spec, case):
        self.resolve(spec)

    def may_overlap(self, spec, case):
        return True

    def release(self, spec):
        pass

    def bisect(self, package, good, bad, requirements=(), jobs=1, **options):
        world = self

        class Pythons:
            def find(self, version, *, download=False):
                return version in world.pythons

        planner = Planner(None, self, MACHINE.platform, python="3.11")
        space = Space(Case("repro", ""), planner, Pythons(), RunOptions(tuple(requirements)))
        probes = Probes(space, self, SearchOptions(**options), lambda _: None, jobs=jobs)
        return search(probes, package, good, bad)

    def _newest(self, name, as_of):
        return [r.version for r in self.listing[name] if not as_of or r.uploaded < as_of][-1]


def _release(name, n):
    uploaded = datetime(2020, 1, 1, 12, tzinfo=UTC) + timedelta(days=n - 1)
    return Release(name, f"{n}.0", (File(f"{name}-{n}.0-py3-none-any.whl", uploaded, 1),))
