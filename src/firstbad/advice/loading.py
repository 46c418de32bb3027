"""Where the summary comes from: the project's results, a downloaded copy, or the shipped one."""

import json
from pathlib import Path

from firstbad.advice.summarise import summarise
from firstbad.advice.summary import FORMAT, Summary
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.files import read_text
from firstbad.results.findings import load_findings
from firstbad.text import Log

SHIPPED = Path(__file__).parents[1] / "summary.json"


def load_summary(project: Project, path: Path | None, warn: Log) -> Summary:
    if path is None and project.results.is_dir():
        # With no matrix.toml beside it, results/ may well hold the user's own experiments.
        findings = load_findings(project, warn if project.matrix else lambda _: None, compare=False)
        if findings.cells or findings.hosts:
            return summarise(findings)
    path = path or SHIPPED
    try:
        data = json.loads(read_text(path))
        data = data.get("summary", data)
        if data.get("format", FORMAT) > FORMAT:
            raise UsageError(f"{path}: it was written by a newer firstbad; upgrade this one")
        return Summary.model_validate(data)
    except (ValueError, AttributeError, TypeError):
        raise UsageError(f"{path}: expected the results.json of a published site") from None
