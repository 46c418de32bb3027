"""What all the reports of one case come to, for one combination."""

from dataclasses import dataclass

from firstbad.advice import reports
from firstbad.advice.summary import Summary
from firstbad.config.knowledge import Report
from firstbad.model.revisions import ABSENT, Pins


@dataclass(frozen=True)
class Standing:
    failures: list[Report]  # with these very versions
    was_seen_to_pass: bool  # Someone ran it with them, and nothing worse is said of them.
    unfixed: Report | None  # the last failure on earlier releases, unless a fix is known
    was_fixed: bool
    fails_later: bool


class Hearsay:
    def __init__(self, summary: Summary, case: str, *, on_target: bool) -> None:
        platforms = (None, summary.target) if on_target else (None,)
        self._said = [
            report
            for report in summary.reports[case]
            if report.platform in platforms or (on_target and report.verdict != "pass")
        ]
        self._failures = [report for report in self._said if report.verdict != "pass"]
        # A pass that was measured on the real thing shows a fix as well as a report of one does.
        self._passes = [
            Report.model_construct(verdict="pass", pins=row.pins, source=row.machine)
            for row in (summary.rows if self._failures else ())
            if case in row.passed and not (row.stand_in or row.virtual_gpu)
        ]
        self._axes = sorted({axis for r in [*self._said, *self._passes] for axis in r.pins})
        self._known: dict[tuple[str, ...], Standing] = {}

    def standing(self, pins: Pins) -> Standing:
        key = tuple(pins.get(axis, ABSENT) for axis in self._axes)
        if key not in self._known:  # A site asks for thousands that differ only in other ways.
            self._known[key] = self._work_out(pins)
        return self._known[key]

    def _work_out(self, pins: Pins) -> Standing:
        applying = [report for report in self._said if reports.applies(report, pins)]
        failures = [report for report in applying if report.verdict != "pass"]
        earlier = [r for r in [*self._said, *self._passes] if reports.precedes(r, pins)]
        earlier_failures = [report for report in earlier if report.verdict != "pass"]
        unmended = [
            failure
            for failure in earlier_failures
            if not any(reports.mends(report, failure) for report in [*applying, *earlier])
        ]
        return Standing(
            failures=failures,
            was_seen_to_pass=not failures and any(r.basis == "reported" for r in applying),
            unfixed=reports.latest(unmended) if unmended else None,
            was_fixed=bool(earlier_failures) and not unmended,
            fails_later=any(reports.follows(report, pins) for report in self._failures),
        )
