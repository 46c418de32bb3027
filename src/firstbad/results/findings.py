"""All that results/ holds, reconciled: one cell for each place in the table, and the changes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from firstbad.config.case import Case
from firstbad.config.matrix import Matrix
from firstbad.config.project import Project
from firstbad.model.revisions import pins_order
from firstbad.results.cells import Cell, Stored
from firstbad.results.changes import find_changes
from firstbad.results.facts import Cause, Change, History, HostLinks, Link, Lock
from firstbad.results.store import Store

Place = tuple[tuple[str, str], Any, str]


def place(cell: Cell) -> Place:
    return cell.setting, pins_order(cell.pins), cell.case


@dataclass
class Findings:
    cells: list[Cell]
    changes: list[Change]
    matrix: Matrix | None = None
    cases: dict[str, Case] = field(default_factory=dict)
    hosts: list[HostLinks] = field(default_factory=list)
    offers: list[Lock] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    files: dict[int, str] = field(default_factory=dict)  # by the id of each cell

    @property
    def links(self) -> list[Link]:
        links = (link for host in self.hosts for link in host.links)
        return sorted(links, key=lambda link: pins_order(link.pins))

    def lists(self) -> dict[str, Sequence[Stored]]:
        """What the table's JSON holds."""
        return {"cells": self.cells, "changes": self.changes, "links": self.links}


def load_findings(
    project: Project, warn: Callable[[str], None], *, compare: bool = True
) -> Findings:
    cases = {case.name: case for case in project.cases()}
    revisions = {name: case.revision for name, case in cases.items()}
    contents = Store(project.results).load(warn)
    for cell, _ in contents.cells:
        if cell.revision != revisions.get(cell.case, cell.revision):
            vars(cell)["outdated"] = True
    cells = best_of(cell for cell, _ in contents.cells)
    histories, causes = contents.of_kind(History), contents.of_kind(Cause)
    return Findings(
        cells=cells,
        changes=find_changes(cells, histories, causes) if compare else [],
        matrix=project.matrix,
        cases=cases,
        hosts=contents.of_kind(HostLinks),
        offers=contents.of_kind(Lock),
        histories=histories,
        causes=causes,
        files={id(cell): path for cell, path in contents.cells},
    )


def best_of(cells: Iterable[Cell]) -> list[Cell]:
    """Where two cells claim one place: the current, measured, full-size, newest one."""

    def merit(cell: Cell) -> tuple[bool, bool, bool, str]:
        return not cell.outdated, cell.evidence == "measured", not cell.short, cell.date

    rows: dict[Any, dict[str, Cell]] = {}
    for cell in cells:
        row = rows.setdefault(place(cell)[:2], {})
        row[cell.case] = max(row.get(cell.case, cell), cell, key=merit)
    return [rows[key][case] for key in sorted(rows) for case in sorted(rows[key])]
