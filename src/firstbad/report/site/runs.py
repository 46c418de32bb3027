"""The runs themselves: a table for each kind of machine, and each case's timeline in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from firstbad.config.knowledge import Report
from firstbad.files import slug
from firstbad.model.revisions import Pins, order
from firstbad.model.runs import JUDGED
from firstbad.report import words
from firstbad.report.site.addresses import environment_page
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.marks import SYMBOLS, Mark, contradicted, mark_of
from firstbad.report.table import Section, sections
from firstbad.results.cells import Cell
from firstbad.results.facts import Change


@dataclass(frozen=True)
class Row:
    """One environment on one kind of machine."""

    pins: Pins
    page: str
    cells: list[Cell]


@dataclass(frozen=True)
class Stretch:
    """Consecutive versions of the first axis on which a case did the same."""

    versions: list[str]
    marks: tuple[Mark, ...]  # More than one where the other axes make a difference.
    link: str


@dataclass(frozen=True)
class Table:
    section: Section
    rows: list[Row]
    is_control: bool  # It ran with no GPU, in a matrix that is about one.

    @property
    def title(self) -> str:
        return f"CPU control: {self.section.title}" if self.is_control else self.section.title

    @property
    def note(self) -> str:
        return f"{self.section.stand_in_note} {self.section.simulated_pass_note}".strip()

    def stand_ins(self, row: Row) -> str:
        """A cell that could not be run may not say what stood in, so the table is asked too."""
        has_run = any(cell.is_judged for cell in row.cells)
        cells = row.cells if has_run else [*row.cells, *self.section.cells]
        return next((words.stand_ins(cell.installed_as) for cell in cells if cell.stand_in), "")


class Runs:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._findings = catalog, catalog.findings
        self.anchors = {name: slug(name) for name in catalog.cases}
        tables = map(self._table, sections(self._findings))
        self.tables = sorted(tables, key=lambda table: not table.is_control)
        self.machines = {cell.machine.id: cell.machine for cell in self._findings.cells}
        self._contradicted = {
            id(report)
            for cell in self._findings.cells
            for report in contradicted(cell, self._findings.cases)
        }

    def mark(self, cell: Cell) -> Mark:
        return mark_of(cell, self._findings.cases)

    def link(self, row: Row, cell: Cell) -> str:
        return f"{row.page}#{self.anchors[cell.case]}"

    def reports(self, case: str) -> list[tuple[Report, Mark]]:
        return [
            (r, Mark.plain(r.verdict, r.basis, contradicts=id(r) in self._contradicted))
            for r in self._catalog.knowledge(case).reports
        ]

    def changes(self, *, control: bool, case: str | None = None) -> list[Change]:
        """On the CPU control, or on all else. The newest release comes first."""
        found = [
            change
            for table in self.tables
            if table.is_control == control
            for change in table.section.changes
            if case in (None, change.case)
        ]
        return sorted(
            found,
            key=lambda c: (self._dates.get((c.package, c.after)) or "", c.package, order(c.after)),
            reverse=True,
        )

    @cached_property
    def timelines(self) -> dict[str, list[tuple[Table, list[Stretch]]]]:
        timelines = defaultdict(list)
        for table in self.tables:
            seen: dict[str, dict[str, dict[Mark, str]]] = defaultdict(lambda: defaultdict(dict))
            for row in table.rows:
                for cell in (cell for cell in row.cells if cell.verdict in JUDGED and cell.pins):
                    lead = next(iter(cell.pins.values()))
                    seen[cell.case][lead].setdefault(self.mark(cell), self.link(row, cell))
            for case, versions in seen.items():
                timelines[case].append((table, list(stretches(versions))))
        return timelines

    @cached_property
    def _dates(self) -> dict[tuple[str, str], str | None]:
        histories = self._findings.histories
        return {(h.package, version): day for h in histories for version, day in h.dates.items()}

    def _table(self, section: Section) -> Table:
        rows = [
            Row(pins, environment_page(pins, section), list(cells))
            for pins, cells in groupby(section.cells, key=lambda cell: cell.factors)
        ]
        has_gpu = any(c.is_judged and self._catalog.summary.has_gpu(c.pins) for c in section.cells)
        is_control = bool(self._catalog.plugins) and not (has_gpu or section.simulator)
        return Table(section, rows, is_control)


def stretches(versions: dict[str, dict[Mark, str]]) -> Iterator[Stretch]:
    """From each version's marks, and the address of the evidence for each."""

    def marks(version: str) -> tuple[Mark, ...]:
        return tuple(
            sorted(versions[version], key=lambda m: (list(SYMBOLS).index(m.verdict), m.text))
        )

    for same, run in groupby(sorted(versions, key=order), key=marks):
        covered = list(run)
        yield Stretch(covered, same, versions[covered[0]][same[-1]])
