from argparse import Namespace

from firstbad.cli.output import answer, say
from firstbad.compare.findings import load_findings
from firstbad.declare.project import Project
from firstbad.show import words
from firstbad.show.site.writer import write_site


def main(arguments: Namespace) -> int:
    findings = load_findings(Project(), say)
    write_site(findings, arguments.folder)
    index, cells = arguments.folder / "index.html", len(findings.cells)
    text = f"Wrote {words.counted(cells, 'cell')}; open {index}"
    answer(arguments.json, {"index": str(index), "cells": cells}, text)
    return 0
