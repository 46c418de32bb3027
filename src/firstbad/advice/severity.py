"""How much each kind of fault counts."""

from firstbad.config.knowledge import Severity

# A crash is noticed at once, a hang after a wasted wait, and a wrong result perhaps never.
WEIGHTS: dict[Severity, int] = {"silent": 4, "hang": 2, "crash": 1, "leak": 1}


def severity_of(verdict: str) -> Severity:
    """For a case that declares none. The verdict may be followed by a ratio, as in "hang 2/5"."""
    known: dict[str, Severity] = {"wrong": "silent", "hang": "hang"}
    return known.get(verdict.split()[0], "crash")


def weight(severity: Severity | None) -> int:
    return WEIGHTS[severity or "crash"]


def worst_first(severity: Severity | None) -> int:
    """A sort key. What has no severity stops every case, and so comes before all."""
    return list(WEIGHTS).index(severity) if severity else -1
