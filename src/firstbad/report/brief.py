"""The results on one screen: the changes that matter, then the cases that vary."""

from collections import defaultdict
from collections.abc import Iterator

from firstbad.model.revisions import ABSENT, PYTHON
from firstbad.model.runs import FAILURES
from firstbad.report import words
from firstbad.report.blocks import Block, Grid, Listing
from firstbad.report.device_view import device_view, gpu_axes
from firstbad.report.ranges import Row, merged_rows, version_range
from firstbad.report.table import Section, as_markdown, as_text, sections
from firstbad.results.facts import Change
from firstbad.results.findings import Findings
from firstbad.text import counted

SCREEN = 45  # lines
MOST_CHANGES, MOST_ROWS = 12, 20  # for each kind of machine
SEE_ALL = "`firstbad table --all` shows every result, and the error behind each change."


def brief_text(findings: Findings) -> str:
    if _is_small(findings) and (whole := as_text(findings)).count("\n") < SCREEN:
        return whole
    return "\n\n".join(filter(None, (block.text() for block in _blocks(findings))))


def brief_markdown(findings: Findings) -> str:
    if _is_small(findings) and (whole := as_markdown(findings)).count("\n") < SCREEN:
        return whole
    return "\n\n".join(filter(None, (block.markdown() for block in _blocks(findings))))


def _is_small(findings: Findings) -> bool:
    """Whether the full table may fit, and would leave out nothing that the short one has."""
    has_more = gpu_axes(findings) or _reported(findings)
    return not findings.cells or (len(findings.cells) <= SCREEN * 10 and not has_more)


def _blocks(findings: Findings) -> list[Block]:
    gpus = gpu_axes(findings)

    def distance_from_the_device(section: Section) -> int:
        if section.simulator:
            return 1
        return 2 if _is_control(section, gpus) else 0

    ordered = sorted(sections(findings), key=distance_from_the_device)
    blocks: list[Block] = [*_changes(ordered, gpus)] or [Listing("", ["No changes."])]
    notes: list[str] = []
    if gpus:
        blocks += device_view(findings)
        notes += _strength(findings, gpus)
    else:
        blocks += [block for section in ordered for block in _varying(section)]
        if reported := _reported(findings):
            blocks.append(Listing("What others have reported (not measured here)", reported))
    last = blocks[-1]
    if isinstance(last, Listing) and not last.title:
        last.items += [*notes, SEE_ALL]
        return blocks
    return [*blocks, Listing("", [*notes, SEE_ALL])]


def _is_control(section: Section, gpus: list[str]) -> bool:
    judged = [cell for cell in section.cells if cell.is_judged]
    return bool(gpus) and all(c.pins.get(axis, ABSENT) == ABSENT for c in judged for axis in gpus)


def _changes(ordered: list[Section], gpus: list[str]) -> Iterator[Listing]:
    """A change that a simulator shares with its control is said once, under the simulator."""

    def identity(change: Change) -> object:
        return change.machine, change.case, change.package, change.after, change.verdicts

    controls = {identity(c) for s in ordered if not s.simulator for c in s.changes}
    simulated = {identity(c) for s in ordered if s.simulator for c in s.changes}
    for section in ordered:
        lines = []
        for change in section.changes:
            is_shared = identity(change) in controls & simulated
            is_reworded = len({verdict.split()[0] for verdict in change.verdicts}) == 1
            if (is_reworded and not change.metric) or change.case in section.diagnostics:
                continue
            if section.simulator or not is_shared:
                lines.append(_change_line(change) + (" (CPU too)" if is_shared else ""))
        if lines := list(dict.fromkeys(lines)):
            yield Listing(f"Changes {_place(section, gpus)}", _at_most(lines, MOST_CHANGES))


def _place(section: Section, gpus: list[str]) -> str:
    first = section.cells[0]
    if section.simulator:
        return f"on {section.simulator} (not measured on the real device)"
    python = "" if first.python_is_axis else f", Python {first.python_series}"
    machine = f"{first.platform}, {first.machine.chip}{python}"
    if _is_control(section, gpus):
        return f"on the CPU control, without {' or '.join(gpus)} ({machine})"
    return f"measured on {machine}" + (", with a virtual GPU" if first.machine.virtual_gpu else "")


def _change_line(change: Change) -> str:
    def release(name: str, version: str) -> str:
        return f"{'Python' if name == PYTHON else name} {version}"

    before, after = change.verdicts
    event = {"regression": f"{after} began", "fix": f"{before} fixed"}
    suspects = [release(change.package, change.after)]
    if not change.cause:  # A search has cleared the others.
        suspects += [release(name, span[1]) for name, span in change.together.items()]
    where = f"in {' or '.join(suspects)}"
    if change.untested:
        where = f"after {release(change.package, change.before)}, by {' or '.join(suspects)}"
    elif change.before == ABSENT:
        where = f"on adding {' or '.join(suspects)}"
    causes = ", ".join(release(name, span[1]) for name, span in change.cause.items())
    needs = " and ".join(f"{axis} {words.some(vs)}" for axis, vs in change.only_with.items())
    what = f"{event.get(change.kind, f'{before} became {after}')} {where}"
    if figures := change.metric:
        what = f"{words.ratio(figures)} {where} ({words.turn(change)}; {words.spreads(figures)})"
    parts = [
        f"{change.case}: {what}",
        causes and f"traced to {causes}",
        needs and f"only with {needs}",
        "" if change.confirmed else "run only once",
    ]
    return ", ".join(filter(None, parts))


def _strength(findings: Findings, gpus: list[str]) -> Iterator[str]:
    """What a reader must know before trusting the marks."""
    real = [cell for cell in findings.cells if cell.is_judged and not cell.simulator]
    on_gpu = [c for c in real if any(c.pins.get(axis, ABSENT) != ABSENT for axis in gpus)]
    names = {k: v for c in findings.cells if c.stand_in for k, v in c.installed_as.items()}
    facts = [
        "" if on_gpu else "Nothing here was measured on the real device",
        words.stand_ins(names),
    ]
    if any(facts):
        yield "; ".join(filter(None, facts)) + "."
    if old := sum(cell.outdated for cell in findings.cells):
        yield f"Left out: {counted(old, 'result')} from before a case or matrix.toml was edited."


def _varying(section: Section) -> Iterator[Block]:
    frame = section.frame().drop(columns=section.diagnostics, errors="ignore")
    constant = defaultdict(list)
    for case in frame.columns:
        if len(marks := set(frame[case]) - {"-"}) == 1:
            constant[marks.pop()].append(case)
    frame = frame.drop(columns=[case for cases in constant.values() for case in cases])
    rows = [Row(tuple((v,) for v in pins), tuple(m)) for pins, *m in frame.itertuples(name=None)]
    rows = merged_rows(rows) if len(frame.columns) else []
    shown = [n for n, axis in enumerate(section.axes) if axis not in section.absent_axes]
    lines = [[*(version_range(versions[n]) for n in shown), *marks] for versions, marks in rows]
    notes = [f"Always {mark}: {words.names(cases)}" for mark, cases in constant.items()]
    if len(lines) > MOST_ROWS:
        notes.insert(0, f"These are the newest {MOST_ROWS} of {len(lines)} rows.")
    if 0 < len(rows) < len(frame):
        notes.append("A range stands for the releases in it that were tested.")
    header = [*(section.axes[n] for n in shown), *frame.columns]
    yield Grid(section.heading, [header], lines[-MOST_ROWS:], labels=len(shown), gap=2)
    yield Listing("", [*notes, *section.legend()])


def _reported(findings: Findings) -> list[str]:
    lines = [
        f"{name}: {words.report_headline(report)}"
        + (f" ({words.basis(report.basis)})" if report.basis == "read" else "")
        for name, case in findings.cases.items()
        for report in case.settings.reports
        if report.verdict in FAILURES
    ]
    return _at_most(list(dict.fromkeys(lines)), MOST_CHANGES)


def _at_most(lines: list[str], most: int) -> list[str]:
    return (
        lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1} more"]
    )
