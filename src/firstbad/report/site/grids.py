"""What grid.js draws. Marks and addresses are listed once, which keeps a large grid small."""

from collections import defaultdict
from typing import TypeVar

from firstbad.model.revisions import order
from firstbad.report.faults import KINDS
from firstbad.report.site.addresses import answer_page, case_page, grid_id
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.marks import Mark
from firstbad.report.site.overview import Entry, Overview
from firstbad.report.site.runs import Row, Runs, Table

T = TypeVar("T")


def grid_data(catalog: Catalog, runs: Runs, overview: Overview) -> dict[str, object]:
    marks: dict[Mark, int] = {}
    links: dict[str, int] = {}
    cases = {name: n for n, name in enumerate(catalog.cases)}

    def place(entries: list[Entry]) -> list[int]:
        """The address of the strongest evidence, and then every mark."""
        distinct = dict.fromkeys(_number(marks, entry.mark) for entry in entries)
        return [_number(links, entries[0].link), *distinct]

    def figures(row: Row) -> dict[str, object]:
        found = {cases[cell.case]: cell.measurement.shown for cell in row.cells if cell.measurement}
        return {"figures": found} if found else {}

    def grid(table: Table) -> dict[str, object]:
        rows = [
            {
                "pins": [*row.pins.values()],
                "page": row.page,
                "cells": {
                    cases[cell.case]: _number(marks, runs.mark(cell))
                    for cell in row.cells
                    if cell.case in table.section.cases
                },
            }
            | figures(row)
            for row in reversed(table.rows)
        ]
        return {
            "id": grid_id(table.section),
            "title": table.title,
            "note": table.note,
            "axes": table.section.axes,
            "ignores": catalog.plugins if table.is_control else [],
            "rows": rows,
        }

    columns = [
        {
            "pins": [*column.pins.values()],
            "usual": column.is_usual,
            "answer": answer_page(column.pins),
            "warning": column.warning,
            "loading": column.loading and place([column.loading]),
            "cells": {cases[case]: place(entries) for case, entries in column.entries.items()},
        }
        for column in reversed(overview.columns)
    ]
    grids = [*map(grid, runs.tables)]
    versions = _versions(runs, overview)
    return {
        "cases": [_case(name, catalog, runs) for name in cases],
        "overview": {
            "axes": overview.axes,
            "cases": [cases[name] for name in overview.cases],
            "columns": columns,
        },
        "grids": grids,
        "versions": versions,
        "names": {axis: catalog.name(axis) for axis in versions},
        "links": list(links),
        "marks": [
            {key: getattr(mark, key) for key in ("verdict", "symbol", "ratio", "classes", "text")}
            for mark in marks
        ],
    }


def _number(numbers: dict[T, int], item: T) -> int:
    return numbers.setdefault(item, len(numbers))


def _case(name: str, catalog: Catalog, runs: Runs) -> dict[str, str]:
    return {
        "name": name,
        "title": catalog.case_title(name),
        "kind": KINDS.get(catalog.knowledge(name).severity, "other"),
        "page": case_page(name),
        "anchor": runs.anchors[name],
    }


def _versions(runs: Runs, overview: Overview) -> dict[str, list[str]]:
    """For each factor, the releases that can be filtered for, newest first."""
    found: dict[str, set[str]] = defaultdict(set)
    rows = (row for table in runs.tables for row in table.rows)
    for pins in [*(column.pins for column in overview.columns), *(row.pins for row in rows)]:
        for axis, version in pins.items():
            found[axis].add(version)
    return {axis: sorted(versions, key=order, reverse=True) for axis, versions in found.items()}
