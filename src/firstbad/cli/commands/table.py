import sys
from argparse import Namespace
from dataclasses import replace

from firstbad.cli.output import log, show
from firstbad.config import combinations
from firstbad.config.matrix import Matrix
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, order, pins_order
from firstbad.report import data
from firstbad.results.cells import Cell
from firstbad.results.declared import declared_cells
from firstbad.results.findings import Findings, load_findings


def main(arguments: Namespace) -> int:
    has_short_form = arguments.format in ("text", "markdown") and not arguments.json
    if arguments.brief and arguments.all:
        raise UsageError("give --brief or --all, not both")
    if arguments.brief and not has_short_form:
        raise UsageError("--brief is for text and Markdown; CSV and JSON always hold everything")
    project = Project()
    findings = load_findings(project, log)
    if arguments.cases:
        findings = _only(findings, {case.name for case in project.cases(arguments.cases)})
    if arguments.declared:
        findings.cells = _declared(findings, project.require_matrix())
    if arguments.json or arguments.format == "json":
        data.write_json(sys.stdout, findings.lists())
    elif arguments.format == "csv":
        data.write_csv(sys.stdout, findings.cells)
    else:
        from firstbad.report.brief import brief_markdown, brief_text
        from firstbad.report.table import as_markdown, as_text

        if arguments.format == "text":
            show(as_text(findings) if arguments.all else brief_text(findings))
        else:
            print(brief_markdown(findings) if arguments.brief else as_markdown(findings))
    return 0


def _only(findings: Findings, names: set[str]) -> Findings:
    return replace(
        findings,
        cells=[cell for cell in findings.cells if cell.case in names],
        changes=[change for change in findings.changes if change.case in names],
        cases={name: case for name, case in findings.cases.items() if name in names},
    )


def _declared(findings: Findings, matrix: Matrix) -> list[Cell]:
    def newest_recorded(axis: str) -> str:
        """What `latest` stood for when the matrix last ran. This command asks no index."""
        finals = {v for h in findings.histories if h.package == axis for v in h.dates}
        tested = {cell.pins.get(axis, ABSENT) for cell in findings.cells}
        return max(tested & finals or tested or [ABSENT], key=order)

    if matrix.installs_project:
        return declared_cells(findings.cells, matrix)
    matrix = matrix.with_versions(lambda _, version, __: version, newest_recorded)
    rows = set(map(pins_order, combinations.declared(matrix)))
    return [cell for cell in findings.cells if pins_order(cell.factors) in rows]
