"""From all that results/ holds to the summary."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from firstbad.advice.slowdowns import find_slowdowns
from firstbad.advice.summary import Candidate, Carrier, CaseFacts, Row, Summary
from firstbad.config.case import Case
from firstbad.config.matrix import Matrix
from firstbad.config.rules import Rules
from firstbad.model.requirements import name_of
from firstbad.model.revisions import PYTHON, label, order, series
from firstbad.model.signatures import without_versions
from firstbad.results.cells import Cell
from firstbad.results.facts import Cause, Lock
from firstbad.results.findings import Findings


def summarise(findings: Findings) -> Summary:
    matrix = findings.matrix
    axes = list(matrix.axes if matrix else findings.cells[0].pins if findings.cells else ())
    aliases = matrix.aliases() if matrix else {}
    packages = {axis: matrix.package(axis) for axis in axes} if matrix else {}
    current = [cell for cell in findings.cells if not cell.outdated and list(cell.pins) == axes]
    measured = [cell for cell in current if cell.evidence == "measured" and not cell.simulator]
    simulated = [c for c in current if c.simulator and c.is_judged and not c.overruled]
    known = {name: case.settings for name, case in findings.cases.items()}
    names = sorted(known or {cell.case for cell in findings.cells})
    return Summary(
        title=matrix.title if matrix else "",
        date=max((cell.date[:10] for cell in findings.cells), default=""),
        axes=axes,
        gpu_axes=[axis for axis, package in packages.items() if package.gpu],
        companions=[axis for axis, package in packages.items() if package.pairing],
        aliases=aliases | {name: axis for axis, p in packages.items() for name in p.nightlies},
        stand_ins=sorted(
            {s.package for p in packages.values() for s in p.stand_ins}
            - {s.package for p in packages.values() for s in p.successors}
        ),
        target=matrix.target if matrix else None,
        python=series(matrix.newest_python) if matrix else None,
        releases={history.package: list(history.dates) for history in findings.histories},
        wheels={wheels.package: wheels.pythons for wheels in findings.wheels},
        cases={name: _facts(case, axes, aliases) for name, case in findings.cases.items()},
        reports={name: known[name].reports if known else [] for name in names},
        workarounds={name: k.workarounds for name, k in known.items() if k.workarounds},
        diagnostics={name: k.diagnostic_of for name, k in known.items() if k.diagnostic_of},
        carriers=[c for cause in findings.causes for c in _carrier(cause, measured, findings)],
        slowdowns=list(find_slowdowns(measured, findings.comparisons)) or None,
        rows=_rows(measured),
        simulated=_rows(simulated),
        links=findings.links,
        candidates=_candidates(findings, measured, axes),
    )


def _facts(case: Case, axes: list[str], aliases: dict[str, str]) -> CaseFacts:
    imported = {aliases.get(name, name) for name in case.imports}
    return CaseFacts(
        title=case.settings.title,
        severity=case.settings.severity,
        imports=[axis for axis in axes if axis in imported],
    )


def _rows(cells: Iterable[Cell]) -> list[Row]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.machine.id, cell.python_series, label(cell.pins)].append(cell)
    return [_row(group) for group in groups.values()]


def _row(cells: list[Cell]) -> Row:
    first = cells[0]
    blocked = [cell for cell in cells if cell.verdict in ("no-install", "no-load")]
    judged = [cell for cell in cells if cell.is_judged]
    return Row(
        pins=first.pins,
        machine=_machine(first),
        platform=first.platform,
        python=first.factors.get(PYTHON),
        stand_in=first.stand_in,
        virtual_gpu=first.machine.virtual_gpu,
        simulator=first.simulator,
        # A pass at a reduced size says little about the fault, except as a control.
        passed=[c.case for c in judged if c.verdict == "pass" and (c.stand_in or not c.short)],
        failed={c.case: (c.word, _detail(c)) for c in judged if c.verdict != "pass"},
        unusable=(blocked[0].verdict, blocked[0].reason) if blocked and not judged else None,
    )


def _machine(cell: Cell) -> str:
    return f"{cell.machine.title}, Python {cell.python_series}"


def _detail(cell: Cell) -> str:
    """A simulated failure is only as good as the cause that the simulator vouches for."""
    return f"{cell.signature} ({cell.reason})" if cell.simulator and cell.reason else cell.signature


def _carrier(cause: Cause, measured: list[Cell], findings: Findings) -> Iterator[Carrier]:
    """Only a current, measured cause with one culprit can speak for someone's own dependency."""
    change = cause.change
    same = [
        cell
        for cell in measured
        if (cell.case, cell.run_under.revision) == (change.case, cause.revision)
        and without_versions(cell.signature) == without_versions(change.signature)
    ]
    is_fix = change.kind == "fix"
    has_two_releases = order(change.before) and order(change.after)
    if not same or not has_two_releases or change.simulator or change.together:
        return
    installed = (findings.record(cell).installed.get(change.package) for cell in same)
    failing = [change.before if is_fix else change.after, *filter(None, installed)]
    yield Carrier(
        case=change.case,
        package=change.package,
        failing=(min(failing, key=order), max(failing, key=order)),
        passing=f">={change.after}" if is_fix else f"<={change.before}",
        verdict=same[0].word,
        signature=change.signature,
        machine=_machine(same[0]),
    )


def _candidates(findings: Findings, measured: list[Cell], axes: list[str]) -> list[Candidate]:
    found = {
        (label(cell.pins), cell.python_series): Candidate(
            pins=cell.pins, installed_as=cell.installed_as, python=cell.python_series
        )
        for cell in measured
        if cell.is_judged and not cell.stand_in
    }
    for lock in findings.offers:
        if list(lock.pins) != axes or lock.reason:
            continue
        key = label(lock.pins), series(lock.python)
        if lock.overridden:  # pip would refuse it.
            found.pop(key, None)
        else:
            found[key] = from_lock(lock, findings.matrix)
    return list(found.values())


def from_lock(lock: Lock, matrix: Matrix | None) -> Candidate:
    setup = Rules(matrix, lock.platform).setup(lock.pins)
    axes = {*lock.pins, *setup.installed_as.values()}
    named = [*map(name_of, setup.requirements), *(matrix.always_pin if matrix else ())]
    return Candidate(
        pins=lock.pins,
        installed_as=setup.installed_as,
        python=series(lock.python),
        install=lock.install,
        also=[name for name in dict.fromkeys(named) if name in lock.install and name not in axes],
    )
