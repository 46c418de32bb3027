"""What is said of the failures that matrix.toml declares as known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from firstbad.model.revisions import label
from firstbad.report import words
from firstbad.results.cells import Cell
from firstbad.text import counted


def notes(cells: Sequence[Cell]) -> Iterator[str]:
    rows = defaultdict(set)
    for cell in cells:
        for reason in filter(None, cell.known_tests.values() or [cell.known]):
            rows[cell.case, reason].add(label(cell.factors))
    for (case, reason), labels in rows.items():
        yield f"Known failure of {case} in {counted(len(labels), 'environment')}: {reason}"
    yield from no_longer_failing(cells)


def no_longer_failing(cells: Sequence[Cell]) -> Iterator[str]:
    rows = defaultdict(list)
    for cell in cells:
        for text in cell.no_longer_fails:
            rows[cell.case, text].append(label(cell.factors))
    for (case, text), labels in rows.items():
        yield (
            f"A known failure of {case} now passes on {words.names(labels)} ({text}). Narrow or "
            "remove its [[known]] in matrix.toml, or check the test's name there."
        )
