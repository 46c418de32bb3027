import sys
from argparse import Namespace

from firstbad.cli.output import log
from firstbad.config import combinations
from firstbad.config.project import Project
from firstbad.model.revisions import pins_order
from firstbad.report import data
from firstbad.results.findings import load_findings


def main(arguments: Namespace) -> int:
    project = Project()
    findings = load_findings(project, log)
    if arguments.declared:
        declared = set(map(pins_order, combinations.declared(project.require_matrix())))
        findings.cells = [cell for cell in findings.cells if pins_order(cell.pins) in declared]
    if arguments.json or arguments.format == "json":
        data.write_json(sys.stdout, findings.lists())
    elif arguments.format == "csv":
        data.write_csv(sys.stdout, findings.cells)
    else:
        from firstbad.report.table import as_markdown, as_text

        print(as_text(findings) if arguments.format == "text" else as_markdown(findings))
    return 0
