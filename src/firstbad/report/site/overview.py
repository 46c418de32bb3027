"""All that is known of each fault on the target, whatever the evidence, by release and plugin."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from firstbad.advice.assessment import Assessment, Fault
from firstbad.advice.reports import applies
from firstbad.advice.severity import worst_first
from firstbad.model.revisions import ABSENT, Pins, order, pins_order
from firstbad.model.runs import FAILURES
from firstbad.report import words
from firstbad.report.site.addresses import answer_page, case_page, link_page
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.marks import UNFIXED, Mark
from firstbad.report.site.runs import Runs
from firstbad.results.cells import Cell

UNUSABLE = {"no-load": "does not load", "no-install": "does not install"}


@dataclass(frozen=True)
class Entry:
    """One piece of evidence, and where to read it."""

    mark: Mark
    link: str


@dataclass(frozen=True)
class Column:
    pins: Pins  # the first axis and the plugins
    is_usual: bool  # The plugins are the ones made for that release, or the real thing ran them.
    loading: Entry | None
    entries: dict[str, list[Entry]]  # by case, the strongest first
    warning: str = ""  # why it cannot be used, and what to use instead

    def mark(self, case: str) -> Mark | None:
        return self.entries[case][0].mark if case in self.entries else None

    def fails(self, case: str) -> bool:
        return case in self.entries and self.entries[case][0].mark.verdict in FAILURES


class Overview:
    """It has no columns unless the matrix has a GPU plugin. The runs then say all there is."""

    def __init__(self, catalog: Catalog, runs: Runs) -> None:
        self._catalog, self._runs, self._summary = catalog, runs, catalog.summary
        self.axes = [self._summary.lead, *catalog.plugins] if catalog.plugins else []
        faults = [case for case in catalog.cases if case not in self._summary.diagnostics]
        self.cases = sorted(
            faults, key=lambda case: worst_first(catalog.knowledge(case).severity or "crash")
        )
        self._links = {pins_order(link.pins): link for link in catalog.findings.links}
        self._cells: dict[object, list[tuple[Cell, str]]] = defaultdict(list)
        for row in (row for table in runs.tables for row in table.rows) if self.axes else ():
            key = pins_order({axis: row.pins.get(axis, ABSENT) for axis in self.axes})
            current = (c for c in row.cells if c.is_judged and not (c.outdated or c.overruled))
            self._cells[key] += [(cell, runs.link(row, cell)) for cell in current]
        self.columns = [*map(self._column, self._pairs())]

    def _pairs(self) -> Iterator[Pins]:
        if self.axes:
            lead, *plugins = (self._catalog.versions[axis] for axis in self.axes)
            for versions in product(lead, *([ABSENT, *each] for each in plugins)):
                yield dict(zip(self.axes, versions, strict=True))

    def _column(self, pins: Pins) -> Column:
        usual = self._catalog.usual(pins[self._summary.lead])
        cells = self._cells.get(pins_order(pins), [])
        is_paired = all(order(usual.get(axis, v)) == order(v) for axis, v in pins.items())
        has_really_run = any(not cell.stand_in for cell, _ in cells)
        is_usual = self._summary.has_gpu(pins) and (is_paired or has_really_run)
        assessment = self._assess(pins, usual)
        if assessment.is_blocked:
            fault = assessment.faults[0]
            mark = replace(_mark_of(fault, ""), word=UNUSABLE.get(fault.verdict, fault.verdict))
            loading = Entry(mark, self._loading_page(pins))
            return Column(pins, is_usual, loading, {}, self._warning(pins, mark.word))
        entries = defaultdict(list)
        for case, entry in sorted(self._entries(assessment, cells), key=lambda e: _rank(e[1].mark)):
            entries[case].append(entry)
        links = Entry(Mark("links", "static", "loads"), self._loading_page(pins))
        return Column(pins, is_usual, links if assessment.links else None, dict(entries))

    def _assess(self, pins: Pins, usual: Pins) -> Assessment:
        """With the other packages too, for the sake of their cases, unless they stop it loading."""
        others = {
            axis: versions[-1] for axis, versions in self._catalog.versions.items() if versions
        }
        whole = self._catalog.assess(others | usual | pins)
        return self._catalog.assess(pins) if whole.is_blocked else whole

    def _entries(
        self, assessment: Assessment, cells: list[tuple[Cell, str]]
    ) -> Iterator[tuple[str, Entry]]:
        """The adviser says which faults apply. A run of this very pair is shown as what it was."""
        for cell, link in cells:
            is_real = not (cell.stand_in or cell.machine.virtual_gpu)
            if cell.verdict == "pass":
                counts = cell.stand_in or not cell.short
            else:
                counts = is_real or cell.case in assessment.failing
            if counts:
                yield cell.case, Entry(self._runs.mark(cell), link)
        simulated = {cell.case for cell, _ in cells if cell.simulator and cell.verdict != "pass"}
        for fault in assessment.faults:
            if fault.basis != "simulated" or fault.case not in simulated:
                part = "reports" if fault.basis in ("reported", "read") else "runs"
                mark = _mark_of(fault, assessment.simulator)
                yield fault.case, Entry(mark, f"{case_page(fault.case)}#{part}")
        for each in assessment.unfixed:
            mark = Mark(UNFIXED, "inferred", "may still be there")
            yield each.case, Entry(mark, f"{case_page(each.case)}#reports")
        for case in self.cases:
            for report, mark in self._runs.reports(case):
                is_about_target = report.platform in (None, self._summary.target)
                if (
                    report.verdict == "pass"
                    and is_about_target
                    and applies(report, assessment.pins)
                ):
                    yield case, Entry(mark, f"{case_page(case)}#reports")

    def _loading_page(self, pins: Pins) -> str:
        link = self._links.get(pins_order(pins))
        return link_page(link) if link else answer_page(pins)

    def _warning(self, pins: Pins, problem: str) -> str:
        move = self._catalog.advise(pins).move
        way_on = f"; use {self._catalog.named(move.candidate.pins)}" if move else ""
        return f"{self._catalog.named(pins)} {problem}{way_on}."


def _mark_of(fault: Fault, simulator: str) -> Mark:
    mark = Mark.plain(fault.verdict.split()[0], fault.basis)
    match fault.basis:
        case "simulated" if mark.verdict in FAILURES:  # It was simulated with other versions.
            return replace(mark, evidence="inferred", simulator=simulator)
        case "stand-in":
            return replace(mark, evidence="measured", stand_in=True)
        case "CPU only":
            return replace(mark, evidence="inferred")
        case "virtual GPU":
            return replace(mark, evidence="measured", virtual_gpu=True)
    return mark


def _rank(mark: Mark) -> tuple[int, int]:
    """The real thing decides. Short of that, a failure counts for more than any kind of pass."""
    fails = mark.verdict in FAILURES
    if mark.is_real:
        return 0, not fails
    if mark.verdict in (UNFIXED, words.RAN):
        return 3, mark.verdict == words.RAN
    strongest_first = ["reported", "simulated", "measured", "read", "inferred"]
    return 1 if fails else 2, strongest_first.index(mark.evidence)
