"""The table as JSON and CSV, written a cell at a time so that a large one needs little memory."""

import csv
import json
from collections.abc import Iterable, Mapping
from typing import TextIO

from pydantic import BaseModel

from firstbad.model.metrics import METRICS
from firstbad.report import escape, words
from firstbad.results.cells import Cell

CSV_FIELDS = ("verdict", "evidence", "signature", "reason", "failures", "runs", "outdated", "short")
CSV_PLACE = ("stand_in", "platform", "machine", "python", "date", "simulator", "overruled")
CSV_METRIC = ("metric", "figure", "unit")


def write_json(out: TextIO, lists: Mapping[str, Iterable[BaseModel]], **scalars: object) -> None:
    out.write(json.dumps(scalars)[:-1])
    for n, (key, items) in enumerate(lists.items()):
        out.write(f'{", " if n or scalars else ""}"{key}": [')
        for m, item in enumerate(items):
            out.write(("," if m else "") + "\n" + json.dumps(item.model_dump(mode="json")))
        out.write("]")
    out.write("}\n")


def write_csv(out: TextIO, cells: list[Cell]) -> None:
    axes = list(dict.fromkeys(axis for cell in cells for axis in cell.pins))
    writer = csv.writer(out, lineterminator="\n")
    last = metric_columns(cells)
    writer.writerow(["case", *axes, *CSV_FIELDS, *CSV_PLACE, *last])
    for cell in cells:
        row = [cell.case, *(cell.pins.get(axis, "") for axis in axes), *csv_fields(cell).values()]
        row += [metric_fields(cell).get(name, "") for name in last]
        writer.writerow(map(escape.spreadsheet, row))


def csv_fields(cell: Cell) -> dict[str, str]:
    """The columns that follow the case and its versions."""
    place = [
        words.stand_ins(cell.installed_as) if cell.stand_in else "",
        cell.platform,
        cell.machine.title,
        cell.python,
        cell.date,
        cell.simulator,
        str(cell.overruled),
    ]
    fields = {name: str(getattr(cell, name)) for name in CSV_FIELDS}
    return fields | dict(zip(CSV_PLACE, place, strict=True))


def metric_columns(cells: Iterable[Cell]) -> tuple[str, ...]:
    """Only a table with figures has columns for them."""
    return CSV_METRIC if any(cell.measurement for cell in cells) else ()


def metric_fields(cell: Cell) -> dict[str, str]:
    if not (measured := cell.measurement):
        return {}
    values = measured.metric, f"{measured.figure:.2f}", METRICS[measured.metric].unit
    return dict(zip(CSV_METRIC, values, strict=True))
