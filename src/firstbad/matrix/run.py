"""`firstbad matrix`: judge every case in every combination, and pin each change on a package."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from firstbad.config import combinations
from firstbad.config.case import Case
from firstbad.config.project import Project
from firstbad.envs.catalog import Catalog
from firstbad.envs.interpreter import RUNNING
from firstbad.envs.planner import Planner
from firstbad.errors import UsageError
from firstbad.matrix import adaptive, selection
from firstbad.matrix.progress import Progress
from firstbad.matrix.settle import Need, settle
from firstbad.matrix.units import LocalRunner, Runner, Unit, environments
from firstbad.model.revisions import Pins, label, order
from firstbad.results.cells import Cell, Record
from firstbad.results.changes import find_changes
from firstbad.results.findings import Findings, best_of, load_findings, place
from firstbad.results.store import Store
from firstbad.sources.releases import Target
from firstbad.testing.context import Context
from firstbad.testing.judge import conditions
from firstbad.testing.trial import Trial


@dataclass(frozen=True)
class Options:
    cases: Sequence[str] = ()
    full: bool = False
    adaptive: bool = False
    between: bool = False
    shard: tuple[int, int] | None = None
    only: Pins = field(default_factory=dict)
    keep: Path | None = None


class MatrixRun:
    def __init__(self, project: Project, context: Context, options: Options) -> None:
        self.context, self.options = context, options
        declared = project.require_matrix()
        combinations.declared(declared)  # Refuse a huge matrix before asking the index about it.
        cases = project.cases(options.cases)
        if not cases:
            raise UsageError("cases/: expected at least one script, such as cases/my_bug.py")
        self.store = Store(project.results)
        self.recorded = load_findings(project, context.log, compare=False)
        self.matrix = Catalog(context.index, declared).concrete(declared)
        target = Target(self.matrix.python or RUNNING, context.machine.platform)
        self.planner = Planner(self.matrix, context.index, target, self.recorded.hosts)
        self.runner: Runner = LocalRunner(context, self.planner, options.keep)
        self.is_local = True

        catalog = self.planner.catalog
        chosen = selection.choose(self.matrix, catalog, full=options.full, only=options.only)
        self.excluded = [
            (p, why) for p in chosen if (why := combinations.exclusion(self.matrix, p))
        ]
        chosen = [pins for pins in chosen if not combinations.exclusion(self.matrix, pins)]
        self.chosen = selection.shard(chosen, catalog, *(options.shard or (1, 1)))
        self._declared = {label(pins) for pins in combinations.declared(self.matrix)}

        self._usual = {cell.case: cell.duration for cell in self.recorded.cells if cell.is_judged}
        self.cases = sorted(cases, key=lambda case: -self._usual.get(case.name, 0))  # longest first
        self._records: dict[tuple[str, str], Record] = {}
        self._lock = threading.Lock()

    def run(self) -> Findings:
        if self.options.adaptive:
            self._run_adaptively()
        elif not self.options.between:
            self._measure([self._unit(pins, self.cases) for pins in self.chosen])
        asked = set(self._records)
        histories = [self.planner.catalog.history(axis) for axis in self.matrix.axes]
        for history in histories:
            self.store.save(history)
        earlier = list(self._still_valid())
        if not (self.options.shard or self.options.only):  # A part sees only part of each change.
            settle(lambda: self._evidence(earlier), self._is_open, self._pin_down)
        cells = best_of(
            r for key, r in self._records.items() if key in asked or self.options.between
        )
        changes = find_changes(self._evidence(earlier), histories, self.recorded.causes)
        return Findings(cells, changes, self.matrix)

    def plan(self) -> Iterator[tuple[Pins, int, str]]:
        """Each combination, how many of its cells would run, and why the others would not."""
        for pins in self.chosen:
            obstacle = self.planner.spec(pins).obstacle
            waiting = 0 if obstacle else len(self._waiting(self._unit(pins, self.cases)))
            reason = ": ".join(obstacle) if obstacle else "already judged on this machine"
            yield pins, waiting, reason if waiting < len(self.cases) else ""
        yield from ((pins, 0, why) for pins, why in self.excluded)

    def _unit(self, pins: Pins, cases: Sequence[Case], runs: int | None = None) -> Unit:
        return Unit(pins, cases, long=self.options.full or bool(self.options.cases), runs=runs)

    def _waiting(self, unit: Unit) -> list[Case]:
        if not self.is_local or unit.runs:
            return list(unit.cases)
        waiting = []
        for spec, cases in environments(self.planner, unit):
            trial = Trial(self.context, spec)
            waiting += [case for case in cases if not trial.is_known(case)]
        return waiting

    def _measure(self, units: Sequence[Unit]) -> list[Record]:
        records = []
        waiting = [case.name for unit in units for case in self._waiting(unit)]
        with Progress(
            self.context.log, waiting, self._usual, self.context.capacity.jobs
        ) as progress:

            def on_record(record: Record) -> None:
                with self._lock:
                    self._keep(record)
                    records.append(record)
                    progress.add(record)

            self.runner.run(units, on_record)
        return records

    def _keep(self, record: Record) -> None:
        self._records[label(record.pins), record.case] = record
        # --full has thousands of cells that cannot be tried; a file for each would tell nothing.
        if record.evidence != "static" or label(record.pins) in self._declared:
            is_new = self.store.save(record)
            record.cached |= record.evidence != "measured" and not is_new

    def _run_adaptively(self) -> None:
        def measure(work: adaptive.Work) -> list[Record]:
            return self._measure([self._unit(pins, cases) for pins, cases in work if cases])

        free: adaptive.Work = []
        grid: adaptive.Work = []
        for pins in self.chosen:
            waiting = {case.name for case in self._waiting(self._unit(pins, self.cases))}
            known = [case for case in self.cases if case.name not in waiting]
            is_blocked = self.is_local and self.planner.spec(pins).obstacle
            (free if is_blocked else grid).append((pins, known))
        measure(free)
        for record in adaptive.fill(self.matrix, [p for p, _ in grid], self.cases, measure, grid):
            self._keep(record)

    def _still_valid(self) -> Iterator[Cell]:
        """Recorded cells within this run's span, such as a search's probes."""
        cases = {case.name: case for case in self.cases}
        spans = {
            axis: sorted(order(pins[axis]) for pins in self.chosen) for axis in self.matrix.axes
        }
        for cell in self.recorded.cells if self.chosen and not self.options.shard else ():
            if (
                cell.is_judged
                and not cell.outdated
                and cell.case in cases
                and (label(cell.pins), cell.case) not in self._records
                and (cell.machine == self.context.machine or self.options.between)
                and list(cell.pins) == list(spans)
                and all(spans[a][0] <= order(v) <= spans[a][-1] for a, v in cell.pins.items())
                and not combinations.exclusion(self.matrix, cell.pins)
            ):
                ((spec, [case]),) = environments(
                    self.planner, self._unit(cell.pins, [cases[cell.case]])
                )
                if cell.conditions == conditions(spec, case):
                    yield cell

    def _evidence(self, earlier: Sequence[Cell]) -> list[Cell]:
        fresh = {place(record) for record in self._records.values()}
        return best_of([*self._records.values(), *(c for c in earlier if place(c) not in fresh)])

    def _is_open(self, pins: Pins, case: str) -> bool:
        record = self._records.get((label(pins), case))
        is_judged = record is not None and record.evidence != "inferred"
        return not (is_judged or combinations.exclusion(self.matrix, pins))

    def _pin_down(self, needs: list[Need]) -> None:
        cases = {case.name: case for case in self.cases}
        units = [self._unit(pins, [cases[n] for n in names], runs) for pins, names, runs in needs]
        if any(map(self._waiting, units)):
            self.context.log("pinning the changes down")
        self._measure(units)
