from argparse import Namespace

from firstbad.cli.output import answer, log
from firstbad.config.project import Project
from firstbad.report import words
from firstbad.report.site.writer import write_site
from firstbad.results.findings import load_findings


def main(arguments: Namespace) -> int:
    findings = load_findings(Project(), log)
    write_site(findings, arguments.folder)
    index, cells = arguments.folder / "index.html", len(findings.cells)
    text = f"Wrote {words.counted(cells, 'cell')}; open {index}"
    answer(arguments.json, {"index": str(index), "cells": cells}, text)
    return 0
