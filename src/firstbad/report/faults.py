"""What is known of one installation, in words. It never calls the unmeasured good."""

import datetime
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from firstbad.advice.assessment import (
    INSTALLING,
    LOADING,
    Assessment,
    Basis,
    Fault,
    Installation,
    Unfixed,
)
from firstbad.advice.summary import Candidate, Summary
from firstbad.config.knowledge import Report, Severity
from firstbad.model.revisions import ABSENT, packages
from firstbad.text import counted, joined

MOST_SOURCES = 2  # for one basis of one fault; the JSON has them all
KINDS: dict[Severity | None, str] = {
    "silent": "silent wrong result",
    "hang": "hang",
    "crash": "crash",
    "leak": "memory leak",
}
BLOCKERS = {LOADING: "does not load", INSTALLING: "does not install"}
EVIDENCE: dict[Basis, str] = {
    "measured": "measured on {}",
    "simulated": "seen {}",
    "stand-in": "measured on a stand-in, on {}",
    "virtual GPU": "measured on a virtual GPU, on {}",
    "CPU only": "measured without the GPU, on {}",
    "static": "read from {}",
    "inferred": "inferred from {}",
    "reported": "reported in {}",
    "read": "read from {}",
}


@dataclass(frozen=True)
class Item:
    text: str
    case: str = ""  # its name comes before the text
    severity: Severity | None = None
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    """One part of an answer. The terminal, Markdown and the site each draw it in their own way."""

    kind: Literal[
        "you", "range", "faults", "unfixed", "slowdowns", "evidence", "without-gpu", "advice"
    ]
    heading: str
    items: tuple[Item, ...] = ()
    command: str = ""
    candidate: Candidate | None = None  # what the command installs


def named(installation: Installation) -> str:
    """Such as "lib 2.0 and plug 1.0, on Python 3.12"."""
    pins = [f"{installation.name(a)} {v}" for a, v in packages(installation.pins).items()]
    return joined(pins) + (f", on Python {installation.python}" if installation.python else "")


def fault_block(assessment: Assessment, summary: Summary) -> Block:
    if not assessment.faults:
        if assessment.is_checked:
            return Block("faults", "None of the cases is known to fail with these versions.")
        return Block("faults", "Not checked: the table cannot say whether these versions work.")
    by_case = defaultdict(list)
    for fault in assessment.faults:
        if fault.case in BLOCKERS or not assessment.is_blocked:
            by_case[fault.case].append(fault)
    heading = "Known faults, the worst first:" if len(by_case) > 1 else "Known faults:"
    return Block("faults", heading, tuple(_fault(same, summary) for same in by_case.values()))


def unfixed_block(assessment: Assessment, summary: Summary) -> Block | None:
    items = [_unfixed(each, summary) for each in assessment.unfixed]
    if assessment.later:
        later = ", ".join(sorted(assessment.later))
        items.append(Item(f"Reported only on later releases, and not ruled out on these: {later}."))
    heading = "May still be there. These were reported on earlier releases, and no fix is known:"
    if not assessment.unfixed:
        heading = "May be there too:"
    return Block("unfixed", heading, tuple(items)) if items else None


def slowdown_block(assessment: Assessment) -> Block | None:
    if assessment.is_blocked or not assessment.slowdowns:
        return None
    heading = "Slower or larger than on earlier releases, which is no failure:"
    return Block("slowdowns", heading, tuple(map(Item, assessment.slowdowns)))


def evidence_block(assessment: Assessment, summary: Summary) -> Block:
    heading = f"How well this is known, from the results of {summary.date or 'no date'}:"
    return Block("evidence", heading, tuple(map(Item, strength(assessment, summary))))


def strength(assessment: Assessment, summary: Summary) -> list[str]:
    mine = assessment.installation
    total = len(assessment.measured | assessment.controlled | assessment.unknown)
    place = f" on {summary.target}" if summary.target and mine.on_target else ""
    if assessment.measured:
        lines = [f"Measured: {len(assessment.measured)} of {total} cases ran on these versions."]
    else:
        lines = [f"Not measured: no case has run on these versions{place}."]
    if assessment.controlled:
        limit = ", which cannot show a fault of the GPU" if summary.has_gpu(mine.pins) else ""
        lines.append(f"{len(assessment.controlled)} of {total} cases ran on a stand-in{limit}.")
    if assessment.simulated:
        lines.append(
            f"{len(assessment.simulated)} of {total} cases ran on {assessment.simulator}, "
            "which can show some faults but rules out none."
        )
    if assessment.links:
        lines.append("The wheels show that the plugin loads, which does not prove that it works.")
    lines += [
        f"{mine.name(axis)} {mine.pins[axis]} has not been checked with the other versions, and "
        "may not even load with them."
        for axis in sorted(assessment.untried)
    ]
    return lines


def age(date: str, today: str) -> str:
    """Such as "in June 2022, 4 years ago". A date may be only a year, or a year and a month."""
    year, month = map(int, [*date.split("-"), "7"][:2])
    when = f"{datetime.date(year, month, 1):%B %Y}" if "-" in date else date
    if "-" not in today:
        return f"in {when}"
    this_year, this_month = map(int, today.split("-")[:2])
    years = (12 * (this_year - year) + this_month - month) // 12
    return f"in {when}, {counted(years, 'year')} ago" if years > 0 else f"in {when}"


def _fault(same: list[Fault], summary: Summary) -> Item:
    first = same[0]
    evidence = " ".join(_evidence(same))
    if first.case in BLOCKERS:
        return Item(f"It {BLOCKERS[first.case]}: {first.detail}", details=(evidence,))
    text = summary.facts(first.case).title or first.detail or first.verdict
    workaround = [f"Workaround: {first.workaround}"] if first.workaround else []
    return Item(text, first.case, first.severity, (*workaround, evidence))


def _evidence(faults: list[Fault]) -> Iterator[str]:
    """A sentence for each basis."""
    places: dict[Basis, dict[str, None]] = defaultdict(dict)
    for fault in faults:
        places[fault.basis][fault.where] = None
    for basis, distinct in places.items():
        shown = list(distinct)
        if shown[MOST_SOURCES:]:
            shown[MOST_SOURCES:] = [f"and {len(shown) - MOST_SOURCES} more"]
        text = EVIDENCE[basis].format("; ".join(shown))
        yield f"{text[0].upper()}{text[1:]}."


def _unfixed(each: Unfixed, summary: Summary) -> Item:
    title = summary.facts(each.case).title or each.report.symptom
    last = f"Last reported on {_versions(each.report)}"
    last += f" {age(each.report.date, summary.date)}" if each.report.date else ", with no date"
    return Item(f"{title} {last}.".strip(), each.case, each.severity)


def _versions(report: Report) -> str:
    return " / ".join(v for v in report.pins.values() if v not in ("*", ABSENT))
