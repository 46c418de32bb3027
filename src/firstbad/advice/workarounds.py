"""Choosing and wording a workaround."""

from firstbad.advice.summary import Summary
from firstbad.config.knowledge import Workaround


def best_workaround(summary: Summary, case: str) -> str | None:
    """The first that keeps the versions. A move mends one fault, and may bring several."""
    choices = (each for each in summary.workarounds.get(case, ()) if not each.changes_versions)
    best = next(choices, None)
    if best is None:
        return None
    cost = f"Cost: {best.cost}" if best.cost else ""
    parts = [best.action, cost, confirmation(best, summary.target)]
    return " ".join(f"{part.removesuffix('.')}." for part in parts if part)


def confirmation(workaround: Workaround, target: str | None) -> str:
    place = f" on {target}" if target else ""
    return f"Reported to work{place}" if workaround.confirmed else f"Not confirmed{place}"
