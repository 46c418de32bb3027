"""The answers of `run` and `bisect`, for a terminal and for a bug tracker."""

import re
from itertools import groupby

from firstbad.bisection.answer import OWN_CODE, Bisection, Change
from firstbad.model.metrics import METRICS
from firstbad.model.requirements import name_of
from firstbad.model.revisions import ABSENT, PYTHON
from firstbad.report import escape, words
from firstbad.report.upstream import commit_evidence, commit_sentence, page_links
from firstbad.results.cells import Record
from firstbad.text import counted

SCREEN = 30  # lines
MOST_TESTS = 5  # named for one change; the JSON has them all
SIMULATED = "the script ran on {}, and not on the real device"


def record_text(record: Record) -> str:
    pins = ", ".join(f"{name} {version}" for name, version in record.pins.items())
    facts = [
        record.signature,
        record.reason,
        *list(record.tests.values())[1 : MOST_TESTS + 1],
        f"with {', '.join(filter(None, [pins, f'Python {record.python}']))}, on {record.platform}",
        words.stand_ins(record.installed_as) if record.stand_in else "",
        *record.notes,
    ]
    if record.is_judged:
        facts.append(
            f"took {record.duration:.1f} s and {record.peak_memory / 1e6:,.0f} MB of memory"
        )
    if record.cached:
        facts.append(f"reused from a run on {record.date[:10]}; --rerun runs it again")
    outcome = record.word
    if record.simulator:
        outcome = f"{words.shown(outcome, record.simulator)} on {record.simulator}"
    lines = [words.wrapped(f"{record.case}: {outcome}")]
    lines += [words.wrapped(fact, "  ", "    ") for fact in facts if fact]
    for title, text in (("Log", record.log), ("Stacks", record.stacks + record.native_stacks)):
        if text.strip():
            lines += ["", f"{title}:", escape.printable(_as_shown(text).rstrip())]
    text = "\n".join(lines)
    is_long = text.count("\n") > SCREEN  # The verdict has scrolled away.
    return "\n".join([text, "", *lines[:2]]) if is_long else text


def _as_shown(log: str) -> str:
    """A progress bar redraws its line, and a terminal shows only the last of that."""
    return re.sub(r"(?m)^.*\r(?=.)|\x1b\[[0-9;]*m|[\b\r]", "", log)


def bisection_text(answer: Bisection) -> str:
    """The answer comes last, so that it is what stays on the screen."""
    parts = []
    if answer.skips:
        parts.append(_listed("Releases that were skipped:", _skipped(answer)))
    if answer.reports:
        reports = [words.report_line(report) for report in answer.reports]
        parts.append(_listed("What others have reported (not measured here):", reports))
    checks = f", and {answer.checks} more to check the answer" if answer.checks else ""
    work = f"Tested {counted(answer.environments, 'environment')}{checks}"
    work += f", in {counted(answer.runs, 'run')}." if answer.runs else "."
    parts.append(words.wrapped(f"{work} {words.reused(answer.cached_runs, 'run')}".strip()))
    for change in answer.changes:
        pages = [f"{name}: {url}" for name, url in page_links(change).items()]
        parts.append(_listed(sentence(change), [*_evidence(change, answer), *pages]))
        if commit := change.commit:
            parts.append(_listed(commit_sentence(change, commit), commit_evidence(commit)))
    parts += map(words.wrapped, answer.remarks)
    parts.append("\n".join(map(words.wrapped, _what_to_do(answer.changes))))
    return "\n\n".join(filter(None, parts))


def _what_to_do(changes: list[Change]) -> list[str]:
    """A line for each device. It ends with the bound, with no full stop to be copied with it."""
    lines = []
    simulator = next((change.simulator for change in changes if change.simulator), "")
    for device, group in groupby(changes, lambda change: change.simulator):
        ours = list(group)
        where = f" on {device}" if device else f" without {simulator}" if simulator else ""
        aim = "To get the fix" if all(c.kind == "fix" for c in ours) else "To avoid it"
        if all(change.bound for change in ours):
            lines.append(f"{aim}{where}, {_other_steps(ours)}require {_bounds(ours)}")
        elif advice := _advice(ours[0]):
            lines.append(f"{aim}{where}: {advice}")
    return lines


def _other_steps(changes: list[Change]) -> str:
    """What the remedy took beside the bounds. An old release may need an old dependency."""
    bounded = {name_of(str(change.bound)) for change in changes}
    remedy = changes[0]  # Each change carries the whole of it.
    others = {
        "avoid": [pin for pin in remedy.avoid if name_of(pin) not in bounded],
        "use_python": None if PYTHON in bounded else remedy.use_python,
    }
    steps = _advice(remedy.model_copy(update=others))
    return f"{steps}, and " if steps else ""


def _bounds(changes: list[Change]) -> str:
    """Two bounds for one package lie on either side of its bad releases, so either will do."""
    by_package: dict[str, dict[str, None]] = {}
    for change in changes:
        by_package.setdefault(change.package, {})[str(change.bound)] = None
    return ", and ".join(" or ".join(bounds) for bounds in by_package.values())


def sentence(change: Change) -> str:
    verb, worse = "broke" if change.kind == "regression" else "fixed", ""
    if change.metric and change.kind == "regression":
        verb, worse = "made", f" {change.signature}"
    name = "Python" if change.package == PYTHON else change.package
    subject = f"{name} {change.after}"
    if change.untested:
        subject = f"A release of {name} after {change.before}, up to {change.after},"
    if change.after == ABSENT:
        subject = f"Removing {name}"
    if change.together:
        subject += f" together with {words.spans(change.together)}"
    moved = words.spans({change.package: (change.before, change.after)})
    via = f", which came with {words.spans(change.via)}" if change.via else ""
    case = change.case
    if change.tests:
        case = counted(len(change.tests), "test") if change.tests[1:] else change.tests[0]
    case += f" on {change.simulator}" if change.simulator else ""
    return (
        f"{subject} {verb} {case}{worse}: a {change.kind} ({words.turn(change)}) in {moved}{via}."
    )


def markdown_block(answer: Bisection) -> str:
    parts = []
    for change in answer.changes:
        place = f"Python {change.python} on {change.platform}"
        if answer.passes_on_python:
            place += f"; the same packages pass on Python {' and '.join(answer.passes_on_python)}"
        facts = [*_evidence(change, answer), place]
        facts += [f"version bound: {change.bound}"] if change.bound else []
        if commit := change.commit:
            facts += [commit_sentence(change, commit), *commit_evidence(commit)]
        items = [escape.markdown(fact.replace("->", "→")) for fact in facts]
        items += [f"{name}: <{url}>" for name, url in page_links(change).items()]
        parts += [
            f"**{escape.markdown(sentence(change).replace('->', '→'))}**",
            "\n".join(f"- {item}" for item in items),
            escape.fenced("\n".join(change.commands.values()), "sh"),
        ]
    if answer.file:
        parts += [f"{escape.markdown(answer.file)}:", escape.fenced(answer.source, "python")]
    elif OWN_CODE in answer.remarks:
        parts.append(OWN_CODE)
    return "\n\n".join(parts)


def _evidence(change: Change, answer: Bisection) -> list[str]:
    together = "the script fails only when all of these have their failing version"
    if not change.separable:
        together = "none of these upgrades works without the others, so they cannot be told apart"
    good, bad = change.before, change.after
    if change.kind == "fix":
        good, bad = bad, good
    passed = words.RAN if change.simulator else "passed"
    runs = (
        f"{passed} {counted(change.passing_runs, 'time')} {_having(change.package, good)}, "
        f"and failed {counted(change.failing_runs, 'time')} {_having(change.package, bad)}"
    )
    if change.confidence and answer.failure_rate:
        sure = min(change.confidence, 0.9999)
        runs += f"; it fails in {answer.failure_rate:.0%} of runs, so the answer is {sure:.2%} sure"
    facts = {
        "failure": "" if change.metric else change.signature,
        "measured": _figures(change),
        "tests": _some_tests(change.tests) if change.tests[1:] else "",
        "released": ", ".join(f"{version} on {day}" for version, day in change.released.items()),
        "yanked": ", ".join(change.yanked),
        "could not be tested": words.some(change.untested),
        "together": together if change.together else "",
        "stand-in": words.stand_ins(change.installed_as) if change.stand_in else "",
        "evidence": SIMULATED.format(change.simulator) if change.simulator else "",
        "runs": "" if change.metric else runs,
        "remedy that was tested": _advice(change),
    }
    lines = [f"{name}: {fact}" for name, fact in facts.items() if fact]
    return lines + [f"note: {note}" for note in change.notes]


def _figures(change: Change) -> str:
    if not (figures := change.metric):
        return ""
    show = METRICS[figures.name].show
    versions, medians = (change.before, change.after), (figures.before, figures.after)
    sides = zip(versions, medians, figures.spread, figures.runs, strict=True)
    return ", and ".join(
        f"{show(value)} {_having(change.package, version)} "
        f"({show(least)} to {show(most)} in {runs} runs)"
        for version, value, (least, most), runs in sides
    )


def _some_tests(tests: list[str]) -> str:
    more = f", and {len(tests) - MOST_TESTS} more" if tests[MOST_TESTS:] else ""
    return ", ".join(tests[:MOST_TESTS]) + more


def _having(package: str, version: str) -> str:
    return f"without {package}" if version == ABSENT else f"with {version}"


def _advice(change: Change) -> str:
    steps = [
        f"use Python {change.use_python}" if change.use_python else "",
        f"install {' '.join(change.avoid)}" if change.avoid else "",
        f"uninstall {' '.join(change.uninstall)}" if change.uninstall else "",
    ]
    return ", and ".join(filter(None, steps))


def _skipped(answer: Bisection) -> list[str]:
    by_reason: dict[tuple[str, str], list[str]] = {}
    for (factor, version), skip in answer.skips.items():
        by_reason.setdefault((factor, skip.reason), []).append(version)
    lines = [f"{name} {', '.join(versions)}: {why}" for (name, why), versions in by_reason.items()]
    if any(skip.failed_otherwise for skip in answer.skips.values()):
        lines.append("If one of these is really the same bug, add `--match type` or `--match any`.")
    return lines


def _listed(title: str, items: list[str]) -> str:
    return "\n".join([words.wrapped(title), *(words.wrapped(i, "  ", "    ") for i in items)])
