"""Gathering the evidence on one installation. docs/check.md gives the rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from firstbad.advice.assessment import LOADING, Assessment, Basis, Fault, Installation, Unfixed
from firstbad.advice.blockers import LinkGrid, missing_wheels
from firstbad.advice.cautions import rivals, unknown_releases
from firstbad.advice.hearsay import Hearsay, Standing
from firstbad.advice.rows import Match, RowIndex
from firstbad.advice.severity import severity_of, worst_first
from firstbad.advice.slowdowns import sentence, slowdowns_of
from firstbad.advice.summary import Row, Summary
from firstbad.advice.workarounds import best_workaround
from firstbad.config.knowledge import Severity
from firstbad.model.revisions import Pins, packages, satisfies
from firstbad.model.runs import verdict_word
from firstbad.model.signatures import without_versions


class Assessor:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._measured = RowIndex(summary, summary.rows)
        self._simulated = RowIndex(summary, summary.simulated)
        self._links = LinkGrid(summary.links)
        self._hearsay = {
            (case, on_target): Hearsay(summary, case, on_target=on_target)
            for case in summary.reports
            for on_target in (True, False)
        }

    def assess(self, mine: Installation) -> Assessment:
        summary, result = self._summary, Assessment(mine)
        cases = [case for case in summary.reports if self._concerns(case, mine.pins)]
        said = {case: self._hearsay[case, mine.on_target].standing(mine.pins) for case in cases}
        seen_to_pass = {case for case in cases if said[case].was_seen_to_pass}
        result.faults += missing_wheels(summary, mine)
        self._links.add_to(result)
        result.notes += unknown_releases(summary, mine)
        result.notes += rivals(summary, mine)
        slowdowns = (each for each in slowdowns_of(summary, mine) if each.case in cases)
        result.slowdowns += dict.fromkeys(map(sentence, slowdowns))
        self._add_runs(result, seen_to_pass)
        self._add_carriers(result)
        if mine.on_target:
            self._add_simulations(result, seen_to_pass)
        result.cleared |= seen_to_pass
        for case in cases:
            if case not in result.measured:
                self._add_reports(result, case, said[case])
        return self._finished(result, set(cases))

    def _concerns(self, case: str, pins: Pins) -> bool:
        """A diagnostic is no fault of its own. Nor is a fault of a package that one lacks."""
        has_its_packages = set(self._summary.facts(case).imports) <= packages(pins).keys()
        return has_its_packages and case not in self._summary.diagnostics

    def _runs(self, mine: Installation) -> Iterator[tuple[Match, Basis]]:
        """The real thing first, then whatever resembles it."""
        own = self._measured.find(mine.pins, mine.python)
        real = [m for m in own if m.row.stand_in != mine.on_target and not m.row.virtual_gpu]
        yield from ((match, "measured") for match in real)
        cpu = self._summary.without_gpu(mine.pins)
        for match in [*own, *(self._measured.find(cpu, mine.python) if cpu != mine.pins else [])]:
            if match not in real:
                yield match, _how_it_differs(match.row)

    def _add_runs(self, result: Assessment, seen_to_pass: set[str]) -> None:
        has_gpu = self._summary.has_gpu(result.pins)
        untried: list[set[str]] = []
        for match, basis in self._runs(result.installation):
            row = match.row
            if row.unusable:
                result.faults.append(Fault(LOADING, *row.unusable, basis, row.machine))
            for fault in _failures(match, basis, seen_to_pass):
                if has_gpu and not self._summary.has_gpu(row.pins) and basis != "CPU only":
                    fault = replace(fault, where=f"{fault.where}, without the GPU")
                if basis == "measured" or fault.case not in result.measured:
                    result.faults.append(fault)
            untried.append(set(match.other_versions))
            if basis == "measured" and not match.other_versions:
                result.measured |= {*row.passed, *row.failed}
                result.cleared |= set(row.passed)
            else:
                result.controlled |= {*row.passed, *row.failed} - result.measured
                result.cleared |= set(row.passed) - (self._device_cases if has_gpu else set())
        result.untried |= min(untried, key=len, default=set())

    def _add_carriers(self, result: Assessment) -> None:
        """The user's own release of a dependency counts for more than the one that was run."""
        for carrier in self._summary.carriers:
            version = result.installation.others.get(carrier.package)
            if version is None or not self._concerns(carrier.case, result.pins):
                continue
            signature = without_versions(carrier.signature)
            same = [
                fault
                for fault in result.faults
                if (fault.case, without_versions(fault.detail)) == (carrier.case, signature)
            ]
            first, last = carrier.failing
            if same and satisfies(version, carrier.passing):
                result.faults = [fault for fault in result.faults if fault not in same]
                result.cleared.add(carrier.case)
                result.notes.append(
                    f"{carrier.case} fails with the {carrier.package} that came with these "
                    f"versions, but your {carrier.package} {version} does not have that fault."
                )
            elif not same and satisfies(version, f">={first},<={last}"):
                where = f"runs that trace it to {carrier.package} {version}, on {carrier.machine}"
                fault = Fault(carrier.case, carrier.verdict, carrier.signature, "inferred", where)
                result.faults.append(fault)

    def _add_simulations(self, result: Assessment, seen_to_pass: set[str]) -> None:
        """A simulator can add a fault. What passes on it stays as doubtful as it was."""
        for match in self._simulated.find(result.pins, result.installation.python):
            row = match.row
            faults = _failures(match, "simulated", seen_to_pass)
            result.faults += [fault for fault in faults if fault.case not in result.measured]
            if not match.other_versions:
                result.simulated |= {*row.passed, *row.failed} - result.measured
                result.simulator = row.simulator

    def _add_reports(self, result: Assessment, case: str, said: Standing) -> None:
        for report in said.failures:
            where = report.source + (f" ({report.further_link})" if report.further_link else "")
            verdict = verdict_word(report.verdict)
            result.faults.append(Fault(case, verdict, report.symptom, report.basis, where))
        if last := said.unfixed:
            result.unfixed.append(Unfixed(case, self._severity(case, last.verdict), last))
        elif said.was_fixed:
            result.cleared.add(case)
        elif said.fails_later:
            result.later.add(case)

    def _finished(self, result: Assessment, cases: set[str]) -> Assessment:
        summary = self._summary
        faults = [
            replace(
                fault,
                workaround=best_workaround(summary, fault.case),
                severity=self._severity(fault.case, fault.verdict),
            )
            if fault.case in cases
            else fault
            for fault in result.faults
            if fault.case in cases or fault.case not in summary.reports
        ]
        failing = {fault.case for fault in faults}
        unfixed = [each for each in result.unfixed if each.case not in failing]
        cleared = result.cleared & cases - failing - {each.case for each in unfixed}
        return replace(
            result,
            faults=sorted(faults, key=lambda fault: worst_first(fault.severity)),
            unfixed=sorted(unfixed, key=lambda each: worst_first(each.severity)),
            later=result.later - failing - cleared,
            cleared=cleared,
            measured=result.measured & cases,
            controlled=result.controlled & cases,
            simulated=result.simulated & cases,
            unknown=cases - result.measured - result.controlled,
        )

    def _severity(self, case: str, verdict: str) -> Severity:
        return self._summary.facts(case).severity or severity_of(verdict)

    @cached_property
    def _device_cases(self) -> set[str]:
        """Those that have failed for the GPU's sake, so that a pass without it means nothing."""
        summary = self._summary
        cases = {
            case
            for case, said in summary.reports.items()
            if any(summary.has_gpu(report.pins) for report in said)
        }
        for row in [*summary.rows, *summary.simulated]:
            if row.failed and summary.has_gpu(row.pins):
                cpu = summary.without_gpu(row.pins)
                controls = self._measured.find(cpu, row.python)
                cases |= row.failed.keys() - {case for m in controls for case in m.row.failed}
        return cases


def _how_it_differs(row: Row) -> Basis:
    if row.stand_in:
        return "stand-in"
    return "virtual GPU" if row.virtual_gpu else "CPU only"


def _failures(match: Match, basis: Basis, seen_to_pass: set[str]) -> list[Fault]:
    """What failed there. On a stand-in, the cases that the target is known to pass are left out."""
    row = match.row
    where = f"on {row.simulator}" if row.simulator else row.machine
    if match.differs and not row.simulator:
        basis, where = "inferred", f"a run {'on a stand-in ' if row.stand_in else ''}on {where}"
    if match.other_versions:
        where += ", with " + ", ".join(f"{axis} {row.pins[axis]}" for axis in match.other_versions)
    elif match.differs and not row.simulator:
        where += ", with more packages installed"
    return [
        Fault(case, *failure, basis, where)
        for case, failure in row.failed.items()
        if not (row.stand_in and case in seen_to_pass)
    ]
