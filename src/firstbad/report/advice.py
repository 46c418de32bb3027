"""Advice in words, for `check` and for the site. It never calls the unmeasured good."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from firstbad.advice.adviser import Advice
from firstbad.advice.assessment import (
    INSTALLING,
    LOADING,
    Assessment,
    Basis,
    Fault,
    Installation,
    Unfixed,
)
from firstbad.advice.cautions import misfits
from firstbad.advice.choices import Choice
from firstbad.advice.moves import Trade
from firstbad.advice.requested import Range
from firstbad.advice.summary import Candidate, Summary
from firstbad.config.knowledge import Report, Severity
from firstbad.model.revisions import ABSENT, packages, pins_order
from firstbad.report import words
from firstbad.report.commands import install_command
from firstbad.report.ranges import version_range
from firstbad.text import counted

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


def blocks(advice: Advice, summary: Summary, ranges: Sequence[Range] = ()) -> list[Block]:
    """The advice comes last, where a terminal leaves it on the screen."""
    mine = advice.mine
    found = [
        _you(mine, summary, is_exact=not ranges),
        *(_range(each, len(ranges) > 1) for n, each in enumerate(ranges) if not n or each.matters),
        fault_block(mine, summary),
        None if mine.is_blocked else unfixed_block(mine, summary),
        slowdown_block(mine),
        None if mine.is_blocked else evidence_block(mine, summary),
        advice.without_gpu and _without_gpu(advice.without_gpu, advice.mine, summary),
        _refit(advice) or _advice(advice, summary),
    ]
    return [block for block in found if block]


def as_text(found: Iterable[Block]) -> str:
    parts = []
    for block in found:
        lines = [words.wrapped(block.heading)]
        for item in block.items:
            name = f"{item.case} ({KINDS[item.severity]}): " if item.case else ""
            lines.append(words.wrapped(name + item.text, "  ", "    "))
            lines += [words.wrapped(detail, "    ", "      ") for detail in item.details]
        parts.append("\n".join([*lines, *([f"  {block.command}"] if block.command else [])]))
    return "\n\n".join(parts)


def named(installation: Installation) -> str:
    """Such as "lib 2.0 and plug 1.0, on Python 3.12"."""
    pins = [f"{installation.name(a)} {v}" for a, v in packages(installation.pins).items()]
    return _joined(pins) + (f", on Python {installation.python}" if installation.python else "")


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


def _you(mine: Assessment, summary: Summary, is_exact: bool) -> Block:
    have = mine.installation
    opening = "You have" if is_exact else "As far as the table knows, today you would get"
    lacking = [axis for axis in summary.gpu_axes if axis not in packages(have.pins)]
    without = f", without {_joined(lacking)}" if lacking else ""
    return Block("you", f"{opening} {named(have)}{without}.", tuple(map(Item, mine.notes)))


def _range(each: Range, has_others: bool) -> Block:
    written = each.package + ("" if each.condition == "*" else each.condition)
    if not each.allowed:
        return Block("range", f"{written} allows no release that the table knows.")
    items = []
    for case, versions in each.faulty.items():
        runs = [list(run) for has, run in groupby(each.allowed, versions.__contains__) if has]
        where = "all of them" if runs == [each.allowed] else ", ".join(map(version_range, runs))
        items.append(Item(f"{BLOCKERS.get(case, case)}: {where}"))
    verdict = "These are faulty:" if items else "None of them is known to be faulty."
    if has_others:
        verdict = f"With the other packages at those versions, {verdict[0].lower()}{verdict[1:]}"
    return Block(
        "range", f"{written} allows {version_range(each.allowed)}. {verdict}", tuple(items)
    )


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


def _without_gpu(cpu: Advice, mine: Assessment, summary: Summary) -> Block | None:
    end = cpu.move.assessment if cpu.move else cpu.mine
    if end.is_blocked or not end.is_checked:
        return None
    plugins = [mine.installation.name(a) for a in summary.gpu_axes if a in packages(mine.pins)]
    items = (Item(f"Training will often be slower. {_outlook(mine, end)}"),)
    heading = f"You can also do without the GPU, by leaving out {_joined(plugins)}"
    if not cpu.move:
        command = "" if INSTALLING in mine.failing else f"pip uninstall {' '.join(plugins)}"
        return Block("without-gpu", f"{heading}.", items, command)
    heading = f"{heading} and using {_destination(cpu.move, mine)}."
    return Block("without-gpu", heading, items, *_installing(cpu.move))


def _refit(advice: Advice) -> Block | None:
    """The table's results hold for the usual dependencies, so "stay" is no advice without those."""
    have, usual = advice.mine.installation, advice.usual
    odd = misfits(have, usual) if usual and not (advice.move or advice.mine.is_blocked) else {}
    if not odd:
        return None
    theirs = _joined([f"{name} {pair[0]}" for name, pair in odd.items()])
    known = [f"{name}=={pair[1]}" for name, pair in odd.items()]
    heading = f"Advice: stay on these versions, but check your {theirs}."
    why = (
        "That is a major release away from what these versions came with, and was never tested. "
        "If `pip check` finds a conflict, or the import fails, install the usual:"
    )
    return Block("advice", heading, (Item(why),), f"pip install {' '.join(known)}")


def _advice(advice: Advice, summary: Summary) -> Block | None:
    mine, move, recommended = advice.mine, advice.move, advice.recommended
    if move:
        heading = f"Advice: move to {_destination(move, mine)}."
        if pins_order(move.candidate.pins) == pins_order(mine.pins):
            heading = f"Advice: keep these versions, but use Python {move.candidate.python}."
        items = [Item(_outlook(mine, move.assessment)), Item(strength(move.assessment, summary)[0])]
        if not mine.is_blocked:
            items.append(
                Item("If none of your faults touches your code, you lose nothing by staying.")
            )
        return Block("advice", heading, tuple(items), *_installing(move))
    if mine.is_blocked:
        return Block("advice", "Advice: the table knows no versions of these packages that work.")
    if not mine.is_checked and recommended:
        known = _destination(recommended, mine)
        heading = (
            f"Advice: stay if your code works. If not, try {known}, which the table has checked."
        )
        return Block(
            "advice",
            heading,
            (Item(_remaining(recommended.assessment)),),
            *_installing(recommended),
        )
    if not mine.faults:
        unless = ", unless that time or memory matters to you" if mine.slowdowns else ""
        stay = Block("advice", f"Advice: stay on these versions{unless}.")
        return stay if mine.is_checked else None
    has_workarounds = any(fault.workaround for fault in mine.faults)
    use = ", and use the workarounds for the faults that touch your code" if has_workarounds else ""
    items = [Item("No other combination is known to be better overall.")]
    if recommended and (trade := Trade.of(mine, recommended.assessment)).brought:
        known = _destination(recommended, mine)
        left = f"would leave {_joined(trade.left)} behind, but " if trade.left else ""
        brought = _listed(recommended.assessment, trade.brought)
        items.append(Item(f"Moving to {known}, {left}would bring {brought}."))
    return Block("advice", f"Advice: stay on these versions{use}.", tuple(items))


def _destination(choice: Choice, mine: Assessment) -> str:
    there = choice.assessment.installation
    if there.on_target:
        return named(there)
    return named(Installation(there.pins, names=mine.installation.names))


def _installing(choice: Choice) -> tuple[str, Candidate | None]:
    """The pins are the target's, so someone on a stand-in gets no command."""
    if not choice.assessment.installation.on_target:
        return "", None
    return install_command(choice.candidate), choice.candidate


def _outlook(start: Assessment, end: Assessment) -> str:
    if start.is_blocked:
        return _remaining(end)
    left = Trade.of(start, end).left
    return (f"That leaves {_joined(left)} behind. " if left else "") + _remaining(end)


def _remaining(end: Assessment) -> str:
    known = f"Known faults there: {_listed(end, end.failing)}."
    unfixed = f" Reported on earlier releases, with no known fix: {len(end.unfixed)} more."
    slower = f" Those versions have a cost: {' '.join(end.slowdowns)}"
    return (
        (known if end.faults else "No case is known to fail there.")
        + (unfixed if end.unfixed else "")
        + (slower if end.slowdowns else "")
    )


def _listed(assessment: Assessment, cases: Iterable[str]) -> str:
    return _joined([f"{case} ({KINDS[assessment.failing[case]]})" for case in cases])


def _joined(texts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
