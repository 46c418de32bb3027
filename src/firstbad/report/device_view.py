"""What is known of the target's GPU, whatever the evidence: cases by versions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from firstbad.advice.adviser import Adviser
from firstbad.advice.summarise import summarise
from firstbad.config.matrix import Matrix
from firstbad.model.revisions import ABSENT, Pins, order, pins_order, series
from firstbad.report import words
from firstbad.report.blocks import Block, Grid, Listing
from firstbad.report.ranges import version_range
from firstbad.results.cells import Cell
from firstbad.results.findings import Findings

UNKNOWN, PASSED = ".", "pass"
# Each mark with its meaning. Where several apply to one place, the first is shown.
LEGEND = {
    "FAIL": "measured on the real device",
    "sim": "failed on {simulator}",
    "vm": "failed on a virtual GPU",
    "rep": "reported by others",
    "src": "read from the code",
    "inf": "inferred from other versions",
    PASSED: "passed on the real device",
    words.RAN: "no failure on {simulator}, which is not a pass",
    "cpu": "failed on the CPU control",
    UNKNOWN: "nothing known, and an earlier fault may still be there",
}
MARKS = {
    "measured": "FAIL",
    "simulated": "sim",
    "virtual GPU": "vm",
    "reported": "rep",
    "read": "src",
    "stand-in": "cpu",
    "CPU only": "cpu",
}
NO_FAULT = (PASSED, words.RAN, UNKNOWN)
UNUSABLE = {"no-load": "Does not load", "no-install": "Does not install"}
HOW_KNOWN = {"static": "read from the wheels", "stand-in": "on the CPU control"}
MOST_EXACT_COLUMNS = 8  # With more, a column is a series, such as 2.9 for 2.9.0 to 2.9.2.

Entry = tuple[str, str]  # a mark, and the verdict if it marks a fault


@dataclass
class Column:
    pins: list[Pins]
    entries: dict[str, Entry] = field(default_factory=dict)  # by case
    unusable: tuple[str, str] | None = None  # the verdict, and how it is known


def gpu_axes(findings: Findings) -> list[str]:
    """The GPU packages that some result is about. With none, there is no device to show."""
    matrix = findings.matrix
    axes = [axis for axis in matrix.axes if matrix.package(axis).gpu] if matrix else []
    return [a for a in axes if any(c.pins.get(a, ABSENT) != ABSENT for c in findings.cells)]


def device_view(findings: Findings) -> list[Block]:
    matrix, gpus = findings.matrix, gpu_axes(findings)
    assert matrix
    axes = list(dict.fromkeys([matrix.lead, *gpus]))
    columns = _grouped(_assessed(findings, matrix, gpus), axes, by_series=False)
    by_series = len(_merged(columns)) > MOST_EXACT_COLUMNS
    if by_series:
        columns = _grouped(_without_odd_pairs(columns, matrix, gpus), axes, by_series=True)
    columns = _merged(columns)
    usable = [column for column in columns if not column.unusable]

    def heading(column: Column, axis: str) -> str:
        versions = [pins[axis] for pins in column.pins]
        return version_range(map(series, versions) if by_series else versions, "-")

    known = {n for n, case in findings.cases.items() if not case.settings.diagnostic_of}
    cases = sorted(known if findings.cases else {cell.case for cell in findings.cells})
    rows, folded = _rows(cases, usable)
    title = f"What is known of {matrix.target or 'the GPU'} with {' and '.join(gpus)}"
    title += ", in at least one release of each series" if by_series else ""
    headers = [[axis, "", *(heading(column, axis) for column in usable)] for axis in axes]
    simulator = next((cell.simulator for cell in findings.cells if cell.simulator), "")
    meanings = {mark: meaning.format(simulator=simulator) for mark, meaning in LEGEND.items()}
    shown = {mark for row in rows for mark in row[2:]}
    notes = [
        "; ".join(f"{mark}: {meaning}" for mark, meaning in meanings.items() if mark in shown),
        *_unusable(columns, axes),
        *_constant(folded, meanings),
    ]
    return [Grid(title, headers, rows, labels=2, blank=NO_FAULT), Listing("", notes)]


def _assessed(findings: Findings, matrix: Matrix, gpus: list[str]) -> list[Column]:
    """A column for each environment with the GPU, and for each control with its usual plugin."""
    cells: dict[object, list[Cell]] = defaultdict(list)
    for cell in findings.cells:
        if list(cell.pins) == list(matrix.axes):
            cells[pins_order(cell.pins)].append(cell)
    tested = [same[0].pins for same in cells.values()]
    with_gpu = [pins for pins in tested if all(pins[axis] != ABSENT for axis in gpus)]
    leads = {pins[matrix.lead] for pins in with_gpu} | {ABSENT}
    paired = [matrix.with_target_packages(p) for p in tested if p[matrix.lead] not in leads]
    with_gpu += [pins for pins in paired if all(pins[axis] != ABSENT for axis in gpus)]
    adviser = Adviser(summarise(findings))
    return [_assess(pins, adviser, cells[pins_order(pins)]) for pins in with_gpu]


def _assess(pins: Pins, adviser: Adviser, cells: list[Cell]) -> Column:
    column, seen = Column([pins]), []
    for fault in adviser.assess(pins).faults:
        if fault.verdict in UNUSABLE:
            column.unusable = column.unusable or (fault.verdict, fault.basis)
        else:  # "wrong result 3/5" is shown as "wrong".
            seen.append((fault.case, (MARKS.get(fault.basis, "inf"), fault.verdict.split()[0])))
    for cell in cells:
        if cell.verdict != "pass" or not cell.is_judged or cell.outdated or cell.overruled:
            continue
        if cell.simulator:
            seen.append((cell.case, (words.RAN, "")))
        elif not (cell.stand_in or cell.short or cell.machine.virtual_gpu):
            seen.append((cell.case, (PASSED, "")))
    column.entries = _strongest(seen)
    return column


def _strongest(seen: Iterable[tuple[str, Entry]]) -> dict[str, Entry]:
    ranks = list(LEGEND)
    return dict(sorted(seen, key=lambda item: -ranks.index(item[1][0])))


def _combined(columns: Sequence[Column]) -> Column:
    """One version that does not load, of some other package, must not hide the rest."""
    usable = [column for column in columns if not column.unusable]
    pins = [pins for column in usable or columns for pins in column.pins]
    entries = _strongest(item for column in usable for item in column.entries.items())
    return Column(pins, entries, None if usable else columns[0].unusable)


def _merged(columns: list[Column]) -> list[Column]:
    """Neighbours that agree become one column."""
    runs = groupby(columns, lambda column: (column.entries, column.unusable))
    return [_combined(list(run)) for _, run in runs]


def _grouped(columns: list[Column], axes: list[str], *, by_series: bool) -> list[Column]:
    groups = defaultdict(list)
    for column in columns:
        versions = [column.pins[0][axis] for axis in axes]
        key = tuple(order(series(v) if by_series and v != ABSENT else v) for v in versions)
        groups[key].append(column)
    return [_combined(groups[key]) for key in sorted(groups)]


def _without_odd_pairs(columns: list[Column], matrix: Matrix, gpus: list[str]) -> list[Column]:
    """Few people install a crossed pair. It stays only if a run showed a fault of its own there."""

    def lead(column: Column) -> str:
        return column.pins[0][matrix.lead]

    def is_usual(column: Column) -> bool:
        paired = [axis for axis in gpus if matrix.package(axis).pairing]
        usual = {axis: matrix.package(axis).paired_with(lead(column)) for axis in paired}
        return all(
            version != ABSENT and series(column.pins[0][axis]) == series(version)
            for axis, version in usual.items()
        )

    def seen_faults(column: Column) -> set[tuple[str, str]]:
        entries = column.entries.items()
        return {(lead(column), case) for case, (mark, _) in entries if mark in ("FAIL", "sim")}

    usual = list(filter(is_usual, columns))
    leads = set(map(lead, usual))
    known = {fault for column in usual for fault in seen_faults(column)}
    return [c for c in columns if is_usual(c) or lead(c) not in leads or seen_faults(c) - known]


def _rows(
    cases: list[str], columns: list[Column]
) -> tuple[list[list[str]], dict[Entry, list[str]]]:
    """A row for each way in which a case fails, and apart from those the cases that never vary."""
    rows, folded = [], defaultdict(list)
    for case in cases if columns else ():
        entries = [column.entries.get(case, (UNKNOWN, "")) for column in columns]
        verdicts = sorted({verdict for _, verdict in entries} - {""})
        if not verdicts or len(set(entries)) == 1:
            folded[entries[0] if len(set(entries)) == 1 else (UNKNOWN, "")].append(case)
            continue
        for verdict in verdicts:
            marks = [mark if found in (verdict, "") else UNKNOWN for mark, found in entries]
            rows.append([case, verdict, *marks])
    return rows, folded


def _unusable(columns: list[Column], axes: list[str]) -> Iterator[str]:
    for column in columns:
        if column.unusable:
            verdict, basis = column.unusable
            versions = (f"{a} {version_range(pins[a] for pins in column.pins)}" for a in axes)
            yield f"{UNUSABLE[verdict]} ({HOW_KNOWN.get(basis, basis)}): {' with '.join(versions)}"


def _constant(folded: dict[Entry, list[str]], meanings: dict[str, str]) -> Iterator[str]:
    for (mark, verdict), cases in sorted(folded.items(), key=lambda item: not item[0][1]):
        heading = f"Every column has {verdict or mark} ({meanings[mark]})"
        heading = "No known fault" if mark == UNKNOWN else heading
        yield f"{heading}: {words.names(cases)}"
