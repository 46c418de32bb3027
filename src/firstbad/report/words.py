"""Sentences that the terminal, Markdown and the site all use."""

import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence

from firstbad.config.knowledge import Report
from firstbad.model.metrics import METRICS, MetricName
from firstbad.model.runs import verdict_word
from firstbad.report.escape import one_line
from firstbad.results.cells import Measurement
from firstbad.results.facts import Change, Figures, Span
from firstbad.text import counted

PLAIN_WIDTH = 100  # for tables, where the output is not a terminal
LONGEST_NAME = 40
MOST_NAMES = 12
RAN = "ran"  # a pass on a simulator, which must never be read as a real one
SEVERITIES = {
    "silent": "A silent wrong result, which is the worst kind: nothing tells you of it.",
    "hang": "A hang: the program stops making progress.",
    "crash": "A crash: the program stops with an error.",
    "leak": "A leak: memory is not given back.",
}


def width() -> int:
    return max(40, shutil.get_terminal_size().columns) if sys.stdout.isatty() else PLAIN_WIDTH


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> str:
    """Only a terminal gets line breaks. Anywhere else they would hide a sentence from grep."""
    if not sys.stdout.isatty():
        return indent + one_line(text)
    return textwrap.fill(
        one_line(text),
        width(),
        initial_indent=indent,
        subsequent_indent=indent if hanging is None else hanging,
        break_on_hyphens=False,
        break_long_words=False,
    )


def reused(number: int, noun: str) -> str:
    if not number:
        return ""
    return f"Reused {counted(number, noun)} from the cache; --rerun ignores it."


def some(versions: Sequence[str]) -> str:
    if len(versions) <= 6:
        return ", ".join(versions)
    return f"{len(versions)} releases from {versions[0]} to {versions[-1]}"


def names(items: Sequence[str]) -> str:
    more = f" and {len(items) - MOST_NAMES} more" if len(items) > MOST_NAMES else ""
    return ", ".join(items[:MOST_NAMES]) + more


def fitted_name(text: str) -> str:
    """For a cell of a table. The end is kept, since long names often differ only there."""
    text = one_line(text)
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 12]}...{text[-9:]}"


def spans(packages: Mapping[str, Span]) -> str:
    return ", ".join(f"{name} {before} -> {after}" for name, (before, after) in packages.items())


def stand_ins(installed_as: Mapping[str, str]) -> str:
    return ", ".join(f"{real} stands in for {axis}" for axis, real in installed_as.items())


def basis(name: str) -> str:
    return "read from the code" if name == "read" else name


def shown(verdict: str, simulator: str) -> str:
    return RAN if simulator and verdict == "pass" else verdict


def turn(change: Change) -> str:
    if figures := change.metric:
        return " -> ".join(map(METRICS[figures.name].show, (figures.before, figures.after)))
    return " -> ".join(shown(verdict, change.simulator) for verdict in change.verdicts)


def ratio(figures: Figures) -> str:
    """Such as "3.0 times slower"."""
    metric = METRICS[figures.name]
    direction = metric.worse if figures.after > figures.before else metric.better
    return f"{figures.ratio:.1f} times {direction}"


def spread(name: MetricName, least: float, most: float, runs: int) -> str:
    low, high = map(METRICS[name].show, (least, most))
    return f"{low if low == high else f'{low} to {high}'} in {counted(runs, 'run')}"


def spreads(figures: Figures) -> str:
    sides = zip(figures.spread, figures.runs, strict=True)
    return ", then ".join(spread(figures.name, *extremes, runs) for extremes, runs in sides)


def samples(measured: Measurement) -> str:
    values = measured.samples
    extremes = spread(measured.metric, min(values), max(values), len(values))
    return f"median {measured.shown} ({extremes})"


def headline(change: Change) -> str:
    moved = spans({change.package: (change.before, change.after)})
    device = f" on {change.simulator}" if change.simulator else ""
    return f"{change.kind}{device} in {moved} ({turn(change)})"


def qualifiers(change: Change) -> list[str]:
    """All that a reader must know before trusting the headline."""
    only_with = " and ".join(f"{axis} {some(vs)}" for axis, vs in change.only_with.items())
    between = "it may have come in between" if change.metric else "not tested in between"
    measured = [f"{ratio(change.metric)}: {spreads(change.metric)}"] if change.metric else []
    phrases = {
        f"{spans(change.together)} came at the same step, and may be the cause": change.together,
        f"traced to {spans(change.cause)}": change.cause,
        f"seen only with {only_with}": only_with,
        f"{between}: {some(change.untested)}": change.untested,
        "run only once; `firstbad matrix --between` would confirm it": not change.confirmed,
        "it fails only in some runs; `firstbad bisect` would confirm it": change.intermittent,
    }
    return measured + [phrase for phrase, applies in phrases.items() if applies]


def reported_versions(report: Report) -> str:
    named = [
        name if version == "*" else f"{name} {version}" for name, version in report.pins.items()
    ]
    return ", ".join(named) or "versions not given"


def report_headline(report: Report) -> str:
    claim = "fixed in" if report.fixed else f"{verdict_word(report.verdict)} on"
    return f"{claim} {reported_versions(report)}"


def report_date(report: Report) -> str:
    """Nothing, where the source gives it already."""
    return "" if not report.date or report.date in report.source else report.date


def report_line(report: Report) -> str:
    claim = "; ".join(filter(None, [report_headline(report), report.machine or report.platform]))
    if report.basis == "read":
        claim += f"; {basis(report.basis)}, not run"
    source = ", ".join(filter(None, [report.source, report_date(report), report.further_link]))
    return " ".join(filter(None, [f"{claim}.", report.symptom, f"({source})"]))
