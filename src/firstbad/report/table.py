"""The table of verdicts, with the changes above it, as text and as Markdown."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from tabulate import tabulate

from firstbad.model.revisions import ABSENT
from firstbad.model.runs import FAILURES, JUDGED
from firstbad.report import escape, known, words
from firstbad.results.cells import TRIED, Cell
from firstbad.results.facts import Change
from firstbad.results.findings import Findings
from firstbad.text import counted, shorten

NO_RESULTS = (
    "No results yet in this folder. Run `firstbad matrix` to measure some. firstbad's own table is "
    "in its clone."
)
LEGEND = {
    "sim": "simulated, and not measured on the real device",
    "overruled": "the real device has been measured, and its result is the one that counts",
    "inferred": "not run; the versions on both sides of it agree",
    "static": "read from the wheels",
    "old": "run before the case or matrix.toml was last edited",
    "short": "run below its full size",
    "known": "declared in matrix.toml as a known failure",
}


@dataclass
class Section:
    """The cells of one table: one kind of machine, one set of axes, and one simulator or none."""

    cells: list[Cell]
    changes: list[Change]
    diagnostics: list[str] = field(default_factory=list)  # cases that only help to explain others

    @property
    def simulator(self) -> str:
        return self.cells[0].simulator

    @property
    def title(self) -> str:
        first = self.cells[0]
        python = "" if first.python_is_axis else f", Python {first.python_series}"
        machine = first.machine.title + python
        return f"{self.simulator} ({machine})" if self.simulator else machine

    @cached_property
    def absent_axes(self) -> list[str]:
        """Those that are "none" throughout. Text says so in the heading, and spends no column."""
        tried = [cell for cell in self.cells if not _is_out_of_reach(cell)]
        return [a for a in self.axes[1:] if tried and all(c.factors[a] == ABSENT for c in tried)]

    @property
    def heading(self) -> str:
        return self.title + "".join(f", without {axis}" for axis in self.absent_axes)

    @cached_property
    def cases(self) -> set[str]:
        """Its columns. A simulator's table has only the cases that were simulated, if any were."""
        simulated = {cell.case for cell in self.cells if cell.evidence == "simulated"}
        return simulated or {cell.case for cell in self.cells}

    @property
    def axes(self) -> list[str]:
        return list(self.cells[0].factors)

    def frame(self, *, brief: bool = False) -> pd.DataFrame:
        """Environments by cases. One in which nothing could be tried gets a note, not a row."""
        rows: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for cell in self.cells:
            if cell.case in self.cases and not _is_out_of_reach(cell):
                rows[tuple(cell.factors.values())][cell.case] = _mark(cell, brief)
        frame = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), tupleize_cols=False))
        return frame.reindex(columns=sorted(frame.columns)).fillna("-")

    @cached_property
    def stand_in_note(self) -> str:
        names = {k: v for cell in self.cells if cell.stand_in for k, v in cell.installed_as.items()}
        if self.simulator:
            also = f", and {words.stand_ins(names)}" if names else ""
            return f"The device is simulated{also}."
        return f"{words.stand_ins(names)}, so these verdicts are the stand-in's." if names else ""

    @cached_property
    def simulated_pass_note(self) -> str:
        """Only the simulator knows how little a pass on it means, and each cell has its words."""
        passes = [c for c in self.cells if c.evidence == "simulated" and c.verdict == "pass"]
        if not passes:
            return ""
        meaning = next((cell.reason for cell in passes if cell.reason), "it did not fail there")
        return f'"{words.RAN}" on {self.simulator} is not a pass: {meaning.removesuffix(".")}.'

    def legend(self) -> Iterator[str]:
        """What a reader must know before trusting the marks."""
        shown = {flag for cell in self.cells if not _is_out_of_reach(cell) for flag in _flags(cell)}
        yield from (f"({flag}): {meaning}" for flag, meaning in LEGEND.items() if flag in shown)
        yield from filter(None, [self.simulated_pass_note, self.stand_in_note])
        yield from known.notes(self.cells)
        if (
            len({cell.shell for cell in self.cells if cell.is_judged and not cell.outdated} - {""})
            > 1
        ):
            yield (
                "Some cells were run with other environment variables than the rest. No change is "
                "listed between two such cells; run them again in one shell to compare them."
            )

    def notes(self) -> Iterator[str]:
        yield from self.legend()
        successors = {pair for c in self.cells if not c.stand_in for pair in c.installed_as.items()}
        for axis, real in sorted(successors):
            yield f"Later releases of {axis} are installed under their name {real}."
        simulated = (cell for cell in self.cells if cell.evidence == "simulated")
        yield from _reasons(cell for cell in simulated if cell.verdict in FAILURES and cell.reason)
        yield from _reasons(cell for cell in self.cells if cell.verdict not in JUDGED)


def _reasons(cells: Iterable[Cell]) -> Iterator[str]:
    """The commonest reasons, each with the number of environments that have it."""
    distinct = {(cell.verdict, cell.reason, tuple(cell.factors.values())) for cell in cells}
    reasons = Counter((verdict, reason) for verdict, reason, _ in distinct)
    for (verdict, reason), count in sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:8]:
        yield f"{verdict} in {counted(count, 'environment')}: {shorten(reason, 240)}"


def sections(findings: Findings) -> list[Section]:
    """The simulated ones come first, since they are about the device that people ask after."""
    groups: dict[tuple[tuple[str, str], tuple[str, ...], str], list[Cell]] = defaultdict(list)
    for cell in findings.cells:
        groups[cell.table, tuple(cell.factors), cell.simulator].append(cell)
    diagnostics = [name for name, case in findings.cases.items() if case.settings.diagnostic_of]
    found = []
    for ((machine, python), axes, simulator), cells in groups.items():
        here = (c for c in findings.changes if (c.machine, c.simulator) == (machine, simulator))
        ours = [c for c in here if c.package in axes and python in ("", c.python)]
        found.append(Section(cells, ours, diagnostics))
    return sorted(found, key=lambda section: not section.simulator)


def as_text(findings: Findings) -> str:
    parts = []
    for section in sections(findings):
        lines = [
            words.wrapped(section.heading),
            "",
            "Changes" if section.changes else "No changes.",
        ]
        for change in section.changes:
            lines.append(words.wrapped(f"{change.case}: {words.headline(change)}", "  ", "      "))
            details = [*([] if change.metric else [change.signature]), *words.qualifiers(change)]
            lines += [words.wrapped(detail, "      ", "        ") for detail in details]
        tables = list(_fitted(section))
        notes = section.notes()
        parts += ["\n".join(lines), *tables, "\n".join(words.wrapped(n, "", "  ") for n in notes)]
    return "\n\n".join(filter(None, parts)) or NO_RESULTS


def as_markdown(findings: Findings) -> str:
    parts = []
    for section in sections(findings):
        parts.append(f"**{escape.markdown(section.title)}**")
        changes = [
            f"{change.case}: {'; '.join([words.headline(change), *words.qualifiers(change)])}"
            for change in section.changes
        ]
        bullets = (f"- {escape.markdown(text.replace('->', '→'))}" for text in changes)
        parts.append("\n".join(bullets) or "No changes.")
        frame = section.frame()
        is_tall = len(frame) > len(frame.columns) or len(frame.columns) <= 6
        layout = _environments_down if is_tall else _cases_down
        table = layout(frame, section.axes, escape.markdown, "github") if len(frame) else ""
        parts += [table, *map(escape.markdown, section.notes())]
    return "\n\n".join(filter(None, parts)) or NO_RESULTS


def _fitted(section: Section) -> Iterator[str]:
    """The first layout that fits the terminal, or else several tables that do."""
    frame, brief, name = section.frame(), section.frame(brief=True), words.fitted_name
    if frame.empty:
        return
    kept = [n for n, axis in enumerate(section.axes) if axis not in section.absent_axes]
    axes = [section.axes[n] for n in kept]
    rows = [tuple(pins[n] for n in kept) for pins in frame.index]
    frame.index = brief.index = pd.Index(rows, tupleize_cols=False)

    def fits(table: str) -> bool:
        return max(map(len, table.split("\n"))) <= words.width()

    for candidate in (frame, brief):
        for layout in (_environments_down, _cases_down):
            is_hopeless = len(candidate.columns if layout is _environments_down else candidate) > 20
            if not is_hopeless and fits(table := layout(candidate, axes, name, "simple")):
                yield table
                return
    widest = max(len(name(text)) for text in [*frame.columns, *axes])
    marks = {*map(str, brief.to_numpy().ravel()), *(name(v) for pins in frame.index for v in pins)}
    per_table = max(1, (words.width() - widest - 2) // (max(map(len, marks)) + 4))
    per_table = math.ceil(len(frame) / math.ceil(len(frame) / per_table))
    for start in range(0, len(frame), per_table):
        yield _cases_down(brief.iloc[start : start + per_table], axes, name, "simple")


Clean = Callable[[str], str]


def _environments_down(frame: pd.DataFrame, axes: Sequence[str], clean: Clean, style: str) -> str:
    rows = [[*map(clean, pins), *marks] for pins, *marks in frame.itertuples(name=None)]
    return tabulate(rows, [*map(clean, [*axes, *frame.columns])], style, disable_numparse=True)


def _cases_down(frame: pd.DataFrame, axes: Sequence[str], clean: Clean, style: str) -> str:
    rows = [[clean(case), *marks] for case, *marks in frame.T.itertuples(name=None)]
    joint = "\n" if style == "simple" else " / "
    headers = [joint.join(map(clean, lines)) for lines in (axes, *frame.index)]
    return tabulate(rows, headers, style, disable_numparse=True)


def _is_out_of_reach(cell: Cell) -> bool:
    return cell.verdict == "not-run" and cell.evidence == "static"


def _mark(cell: Cell, brief: bool) -> str:
    word = f"{cell.verdict} {cell.ratio}".strip() if brief else cell.word
    return words.shown(word, cell.simulator) + "".join(f" ({flag})" for flag in _flags(cell))


def _flags(cell: Cell) -> list[str]:
    flags = {
        "sim": bool(cell.simulator) and cell.evidence != "static",
        cell.evidence: cell.evidence not in TRIED,
        "overruled": cell.overruled and cell.evidence != "static",
        "old": cell.outdated,
        "short": cell.short and cell.is_judged and not cell.stand_in,
        "known": bool(cell.known),
    }
    return [flag for flag, applies in flags.items() if applies]
