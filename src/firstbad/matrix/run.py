"""`firstbad matrix`: judge every case in every combination, and pin each change on a factor."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from firstbad.config import combinations
from firstbad.config.case import Case
from firstbad.config.project import Project
from firstbad.envs.planner import Planner
from firstbad.errors import UsageError
from firstbad.files import slug
from firstbad.matrix import adaptive, selection
from firstbad.matrix.library import own_requirements
from firstbad.matrix.library_rows import LibraryRows
from firstbad.matrix.progress import Progress, announce_comparison, comparison_line
from firstbad.matrix.refine import Need, refine
from firstbad.matrix.suspects import Suspects, subjects_of
from firstbad.matrix.units import LocalRunner, Runner, Unit, lacks_samples
from firstbad.model.metrics import RUNS_PER_CELL
from firstbad.model.revisions import Pins, label, order
from firstbad.model.runs import now
from firstbad.results.cells import TRIED, Cell, Record
from firstbad.results.changes import find_changes
from firstbad.results.facts import Comparison
from firstbad.results.findings import Findings, best_of, load_findings, place
from firstbad.results.known import mark_known
from firstbad.results.steps import Step
from firstbad.results.store import Store
from firstbad.results.worse import Baseline
from firstbad.runner import shell
from firstbad.testing.context import Context
from firstbad.testing.local import with_local_needs
from firstbad.testing.tester import UvTester

LEAST_MIXTURES = 8


@dataclass(frozen=True)
class Options:
    cases: Sequence[str] = ()
    full: bool = False
    adaptive: bool = False
    between: bool = False
    fail_on_new: bool = False
    strict: bool = False
    shard: tuple[int, int] | None = None
    only: str = ""
    keep: Path | None = None


@dataclass
class PlanEntry:
    pins: Pins
    runs: int  # how many of its cells would run
    reason: str  # why the others would not
    stand_ins: dict[str, str] = field(default_factory=dict)


class MatrixRun:
    def __init__(self, project: Project, context: Context, options: Options) -> None:
        self._context, self._options = context, options
        combinations.check_size(project.require_matrix())  # before asking the index about it
        cases = project.cases(options.cases)
        if not cases:
            raise UsageError(
                "cases/: expected at least one script, such as cases/my_bug.py, or a [[case]] in "
                "matrix.toml"
            )
        self._store = Store(project.results)
        self._recorded = load_findings(project, context.log, compare=False)
        self._baseline = Baseline(self._recorded.stored if options.fail_on_new else [])
        platform, links = context.machine.platform, self._recorded.hosts
        self.planner = Planner(project.matrix, context.index, platform, links)
        assert self.planner.matrix
        self.matrix = self.planner.matrix
        local = [each.project for case in cases for each in case.local]
        cases, self.planner.local = with_local_needs(
            cases, project.loader, context, self.planner.python
        )
        self._tester = UvTester(context, self._store)
        self.cluster: Runner | None = None

        self._library: LibraryRows | None = None
        if local:
            own = own_requirements(local, project.loader, context, self.planner.python)
            self._library = LibraryRows(self.planner, self._tester, own, cases)
            declared = self._library.declared(project.require_matrix(), context)
        else:
            declared = combinations.declared(self.matrix)
        self.is_strict = options.strict or bool(local or self.matrix.known)
        self._declared = set(map(label, declared))
        catalog = self.planner.catalog
        chosen = selection.choose(self.matrix, declared, catalog, options.only, full=options.full)
        self._excluded = [pins for pins in chosen if self._exclusion(pins)]
        allowed = [pins for pins in chosen if not self._exclusion(pins)]
        self._chosen = selection.shard(allowed, catalog, *(options.shard or (1, 1)))

        self._durations = {c.case: c.duration for c in self._recorded.cells if c.is_judged}
        longest_first = sorted(cases, key=lambda case: -self._durations.get(case.name, 0))
        self._cases = {case.name: case for case in longest_first}
        self._records: dict[tuple[str, str], Record] = {}
        self._lock = threading.Lock()

    def run(self) -> Findings:
        options = self._options
        if options.adaptive:
            self._run_adaptively()
        elif not options.between:
            self._measure([self._unit(pins) for pins in self._chosen])
        asked = set(self._records)
        histories = [self.planner.catalog.history(axis) for axis in self.matrix.axes]
        for history in histories:
            self._store.save(history)
        earlier = [] if options.shard else self._recorded_within_span()
        # A library has many axes and a slow case, so it cannot afford every mixture.
        most = max(len(self._chosen), LEAST_MIXTURES) if self._library else None
        evidence = partial(self._evidence, earlier)
        suspects = Suspects(self._recorded.comparisons, self._compare)
        has_metric = any(case.settings.metric for case in self._cases.values())
        slowdowns = partial(suspects.confirm, evidence) if has_metric else list
        refine(evidence, self._may_mix, self._measure_needs, most, slowdowns)
        if options.keep:
            self._keep_environments(options.keep.resolve())
        cells = best_of(r for key, r in self._records.items() if key in asked or options.between)
        changes = find_changes(evidence(), histories, self._recorded.causes, suspects.comparisons)
        return Findings(cells, changes, self.matrix)

    def plan(self) -> Iterator[PlanEntry]:
        for pins in self._chosen:
            spec = self.planner.spec(pins)
            _, waiting = self._recall(self._unit(pins))
            reason = ": ".join(spec.skip) if spec.skip else "already judged on this machine"
            stand_ins = dict(spec.setup.installed_as) if spec.setup.stand_in else {}
            if simulation := spec.setup.simulation:
                stand_ins[simulation.axis] = spec.setup.simulator
                reason = reason if spec.skip else "the rest are already judged, or not simulated"
            runs_all = len(waiting) == len(self._cases)
            yield PlanEntry(pins, len(waiting), "" if runs_all else reason, stand_ins)
        for pins in self._excluded:
            yield PlanEntry(pins, 0, str(self._exclusion(pins)))

    def _exclusion(self, pins: Pins) -> str | None:
        by_rule = combinations.exclusion(self.matrix, pins)
        return by_rule or (self._library.why_outside(pins) if self._library else None)

    def _unit(self, pins: Pins, cases: Sequence[str] = ()) -> Unit:
        """Of the named cases, or else all."""
        chosen = [self._cases[name] for name in cases or self._cases]
        return Unit(pins, chosen, long=self._options.full or bool(self._options.cases))

    def _recall(self, unit: Unit) -> tuple[list[Record], list[Case]]:
        """The cells that this machine's cache can answer, and the cases that are left."""
        records = []
        for spec, cases in () if self.cluster else unit.environments(self.planner):
            for case in cases:
                result = self._tester.recall(spec, case, unit.runs_of(case))
                if result and lacks_samples(result):
                    result = self._tester.recall(spec, case, RUNS_PER_CELL)
                records += [result.record()] if result else []
        known = {record.case for record in records}
        return records, [case for case in unit.cases if case.name not in known]

    def _measure(self, units: Sequence[Unit], heading: str = "") -> list[Record]:
        records: list[Record] = []
        work = []
        for unit in units:
            known, waiting = self._recall(unit)
            records += map(self._keep, known)
            work += [replace(unit, cases=waiting)] if waiting else []
        if not work:
            return records
        names = [case.name for unit in work for case in unit.cases]
        log, jobs = self._context.log, self._context.capacity.jobs
        with Progress(
            log, heading or f"running {jobs} at once", names, self._durations, jobs
        ) as bar:

            def on_record(record: Record) -> None:
                with self._lock:
                    records.append(self._keep(record))
                    bar.add(record)

            self._runner.run(work, on_record)
        return records

    @property
    def _runner(self) -> Runner:
        return self.cluster or LocalRunner(self._context, self._tester, self.planner)

    def _compare(self, step: Step) -> Comparison | None:
        units = [self._unit(cell.factors, [cell.case]) for cell in (step.before, step.after)]
        if step.after.machine != self._context.machine and not self.cluster:
            self._measure(units, "measuring both sides here")  # and so in this machine's table
            return None
        announce_comparison(self._context.log, step)
        comparison = self._runner.compare(*units)
        self._context.log(comparison_line(comparison))
        if comparison is None:
            return None
        if comparison.subjects != subjects_of(step):  # The dependencies have moved on, say.
            self._measure(units, "measuring both sides again")
        # A worker's clock may be ahead, and would have this made again by every command.
        comparison.date = max(now(), step.before.date, step.after.date)
        self._store.save(comparison)
        return comparison

    def _keep(self, record: Record) -> Record:
        options = self._options
        if options.shard or self.cluster:
            record.shell = ""  # The user has declared these machines to be parts of one run.
        mark_known(record, self.matrix.known)
        # It is no fault of a library that some releases of its dependencies do not go together.
        is_excused = self._library is not None and record.verdict == "no-install"
        if options.fail_on_new and not is_excused:
            record.passed_on = self._baseline.passed_on(record)
            record.new_failures = self._baseline.unaccepted(record) if self.is_strict else []
        self._records[label(record.factors), record.case] = record
        # --full has thousands of cells that cannot be tried; a file for each would tell nothing.
        if record.evidence != "static" or label(record.factors) in self._declared:
            accepts = is_excused or not (options.fail_on_new or options.between)
            is_new = self._store.save(record, accept_failure=accepts)
            record.cached |= record.evidence not in TRIED and not is_new
        return record

    def _run_adaptively(self) -> None:
        def measure(work: adaptive.Work) -> list[Record]:
            return self._measure([self._unit(pins, names) for pins, names in work if names])

        # A figure cannot be inferred, so a case with a metric runs everywhere.
        searched = [name for name, case in self._cases.items() if not case.settings.metric]
        everywhere = [name for name in self._cases if name not in searched]
        measure([(pins, everywhere) for pins in self._chosen])
        grid: adaptive.Work = []
        for pins in self._chosen if searched else ():
            known, _ = self._recall(self._unit(pins, searched))
            if self.planner.spec(pins).skip and not self.cluster:
                measure([(pins, searched)])
            else:
                grid.append((pins, [record.case for record in known]))
        for record in adaptive.fill(self.matrix, grid, searched, measure):
            ((spec, [case]),) = self._unit(record.factors, [record.case]).environments(self.planner)
            record.conditions = spec.setup.fingerprint(case)
            self._keep(record)

    def _recorded_within_span(self) -> list[Cell]:
        """Cells such as a search's probes, which can make this run's changes more exact."""
        if not self._chosen:
            return []
        spans = {f: sorted(order(pins[f]) for pins in self._chosen) for f in self.matrix.factors}
        shells = ("", shell.fingerprint(self.matrix.unset))

        def is_usable(cell: Cell) -> bool:
            if not cell.is_judged or cell.outdated or cell.case not in self._cases:
                return False
            pins = cell.factors
            is_ours = cell.machine == self._context.machine and cell.shell in shells
            if list(pins) != list(spans) or not (is_ours or self._options.between):
                return False
            is_within = all(spans[f][0] <= order(v) <= spans[f][-1] for f, v in pins.items())
            if not is_within or self._exclusion(pins):
                return False
            ((_, [case]),) = self._unit(pins, [cell.case]).environments(self.planner)
            return cell.short == case.short

        recorded = self._recorded.stored
        unasked = (c for c in recorded if (label(c.factors), c.case) not in self._records)
        return list(filter(is_usable, unasked))

    def _evidence(self, earlier: Sequence[Cell]) -> list[Cell]:
        fresh = {place(record) for record in self._records.values()}
        return best_of([*self._records.values(), *(c for c in earlier if place(c) not in fresh)])

    def _may_mix(self, pins: Pins, case: str) -> bool:
        if self._options.shard or self._options.only:  # A part sees only part of each change.
            return False
        record = self._records.get((label(pins), case))
        is_judged = record is not None and record.evidence != "inferred"
        if is_judged or self._exclusion(pins):
            return False
        return self._library is None or self._library.may_mix(pins, self._chosen)

    def _measure_needs(self, needs: list[Need]) -> None:
        units = []
        for pins, same in groupby(needs, lambda need: need.pins):
            runs = {need.case: need.runs for need in sorted(same, key=lambda need: need.runs or 0)}
            units.append(replace(self._unit(pins, list(runs)), runs=runs))
        is_confirming = any(need.runs for need in needs)
        self._measure(units, "confirming the changes" if is_confirming else "narrowing the changes")

    def _keep_environments(self, folder: Path) -> None:
        for pins in self._chosen:
            for spec, cases in self._unit(pins).environments(self.planner):
                kept = folder / slug(label(pins), cases[0].dependencies)
                if self._tester.install(spec, kept):
                    self._context.log(f"kept the environment; its Python is {kept}/bin/python")
