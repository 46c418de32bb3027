"""The site as one CSV file. `kind` says what a row is, and `evidence` how it is known."""

import csv
from collections.abc import Iterator
from typing import TextIO

from firstbad.advice.workarounds import confirmation
from firstbad.model.revisions import PYTHON, Pins
from firstbad.report import data, escape, faults, words
from firstbad.report.commands import install_command
from firstbad.report.faults import Block
from firstbad.report.site.answers import in_page_order
from firstbad.report.site.contents import Contents

Row = tuple[str, Pins, dict[str, str | None]]  # its kind, its versions, and its other columns


def write_spreadsheet(out: TextIO, site: Contents) -> None:
    cells, cases = site.findings.cells, site.findings.cases.values()
    named = [*(c.pins for c in cells), *(r.pins for case in cases for r in case.settings.reports)]
    named += [link.pins for link in site.findings.links]
    axes = list(dict.fromkeys([*site.summary.axes, *(a for p in named for a in p if a != PYTHON)]))
    columns = [*data.CSV_FIELDS, *data.CSV_PLACE, "text", "source", "link"]
    columns += data.metric_columns(cells)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["kind", "case", *axes, *columns])
    for rows in (_advice(site), _knowledge(site), _overview(site), _results(site)):
        for kind, pins, fields in rows:
            row = [kind, fields.get("case"), *map(pins.get, axes), *map(fields.get, columns)]
            writer.writerow(escape.spreadsheet(value or "") for value in row)


def _advice(site: Contents) -> Iterator[Row]:
    for picks in site.picks.values():
        for pick in picks:
            for choice in [pick.choice, *(extra.choice for extra in pick.extras)]:
                candidate = choice.candidate
                known = _sentences(faults.fault_block(choice.assessment, site.summary))
                text = f"{pick.heading}: {install_command(candidate)} ({known})"
                yield "recommendation", candidate.pins, {"python": candidate.python, "text": text}
    for column in site.overview.columns:
        answer = in_page_order(site.catalog.advise(column.pins), site.summary)
        told = [
            _sentences(block) for block in answer if block.kind in ("faults", "slowdowns", "advice")
        ]
        yield "advice", column.pins, {"text": " ".join(told)}


def _sentences(block: Block) -> str:
    return " ".join(filter(None, [block.heading, *(i.text for i in block.items), block.command]))


def _knowledge(site: Contents) -> Iterator[Row]:
    for case in site.catalog.cases:
        known = site.catalog.knowledge(case)
        text = " ".join(filter(None, [known.title, *site.history.since(case)]))
        yield "fault", {}, {"case": case, "text": text, "reason": known.cause}
        for error in known.error_texts:
            yield "error text", {}, {"case": case, "text": error}
        for each in known.workarounds:
            cost = f"Cost: {each.cost} " if each.cost else ""
            text = f"{each.action} {cost}{confirmation(each, site.summary.target)}."
            yield "workaround", {}, {"case": case, "text": text, "link": each.link}
        for report in known.reports:
            fields = report.model_dump(include={"verdict", "platform", "machine", "date", "source"})
            said = {"evidence": report.basis, "text": report.symptom, "link": report.link}
            yield "report", report.pins, fields | said | {"case": case}


def _overview(site: Contents) -> Iterator[Row]:
    for column in site.overview.columns:
        for case, (strongest, *_) in column.entries.items():
            mark = strongest.mark
            fields = {"verdict": mark.verdict, "evidence": mark.basis, "text": mark.text}
            yield "known", column.pins, {"case": case, **fields}


def _results(site: Contents) -> Iterator[Row]:
    for link in site.findings.links:
        verdict = "loads" if link.loads else "no-load"
        yield "load", link.pins, {"verdict": verdict, "evidence": "static", "reason": link.missing}
    for change in site.findings.changes:
        fields = change.model_dump(include={"case", "evidence", "signature", "platform", "python"})
        text = "; ".join([words.headline(change), *words.qualifiers(change)])
        stand_in = words.stand_ins(change.installed_as) if change.stand_in else ""
        yield (
            "change",
            {change.package: change.after},
            fields | {"text": text, "stand_in": stand_in},
        )
    for cell in site.findings.cells:
        verdict = words.shown(cell.verdict, cell.simulator)
        fields = data.csv_fields(cell) | data.metric_fields(cell)
        yield "run", cell.pins, {"case": cell.case, **fields, "verdict": verdict}
