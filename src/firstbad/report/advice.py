"""Advice in words, for `check` and for the site: whether to stay, or where to move."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from firstbad.advice.adviser import Advice
from firstbad.advice.assessment import (
    INSTALLING,
    Assessment,
    Installation,
)
from firstbad.advice.cautions import misfits
from firstbad.advice.choices import Choice
from firstbad.advice.moves import Trade
from firstbad.advice.requested import Range
from firstbad.advice.summary import Candidate, Summary
from firstbad.model.revisions import packages, pins_order
from firstbad.report import words
from firstbad.report.commands import install_command
from firstbad.report.faults import (
    BLOCKERS,
    KINDS,
    Block,
    Item,
    evidence_block,
    fault_block,
    named,
    slowdown_block,
    strength,
    unfixed_block,
)
from firstbad.report.ranges import version_range
from firstbad.text import joined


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


def _you(mine: Assessment, summary: Summary, is_exact: bool) -> Block:
    have = mine.installation
    opening = "You have" if is_exact else "As far as the table knows, today you would get"
    lacking = [axis for axis in summary.gpu_axes if axis not in packages(have.pins)]
    without = f", without {joined(lacking)}" if lacking else ""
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


def _without_gpu(cpu: Advice, mine: Assessment, summary: Summary) -> Block | None:
    end = cpu.move.assessment if cpu.move else cpu.mine
    if end.is_blocked or not end.is_checked:
        return None
    plugins = [mine.installation.name(a) for a in summary.gpu_axes if a in packages(mine.pins)]
    items = (Item(f"Training will often be slower. {_outlook(mine, end)}"),)
    heading = f"You can also do without the GPU, by leaving out {joined(plugins)}"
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
    theirs = joined([f"{name} {pair[0]}" for name, pair in odd.items()])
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
        left = f"would leave {joined(trade.left)} behind, but " if trade.left else ""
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
    return (f"That leaves {joined(left)} behind. " if left else "") + _remaining(end)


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
    return joined([f"{case} ({KINDS[assessment.failing[case]]})" for case in cases])
