"""The answers of `run` and `bisect`, for a terminal and for a bug tracker."""

import shlex

from firstbad.bisection.answer import Bisection, Finding
from firstbad.model.revisions import Pins, as_requirements
from firstbad.report import escape, words
from firstbad.results.cells import Record, python_series


def record_text(record: Record) -> str:
    pins = ", ".join(f"{name} {version}" for name, version in record.pins.items())
    facts = [
        record.signature,
        record.reason,
        ", ".join(filter(None, [pins, f"Python {record.python}", record.platform])),
        words.stand_ins(record.installed_as) if record.stand_in else "",
        *record.notes,
        f"{record.duration:.1f} s, {record.peak_memory / 1e6:,.0f} MB at most" * record.is_judged,
        f"from the cache, judged {record.date}; --rerun runs it again" * record.cached,
    ]
    lines = [words.wrapped(f"{record.case}: {record.word}")]
    lines += [words.wrapped(fact, "  ", "    ") for fact in facts if fact]
    for title, text in (("Log", record.log), ("Stacks", record.stacks + record.native_stacks)):
        if text.strip():
            lines += ["", f"{title}:", escape.printable(text.rstrip())]
    return "\n".join(lines)


def bisection_text(answer: Bisection) -> str:
    """The block for a tracker comes first, so that the answer is what stays on the screen."""
    parts = []
    if answer.changes:
        parts += ["----- Markdown for a bug tracker -----", markdown_block(answer), "-" * 38]
    if answer.skipped:
        parts.append(_listed("Stepped around:", _skipped(answer)))
    if answer.reports:
        parts.append(
            _listed("Reported, not measured here:", [*map(words.report_line, answer.reports)])
        )
    for finding in answer.changes:
        parts.append(_listed(sentence(finding), _evidence(finding, answer)))
    parts += map(words.wrapped, answer.remarks)
    cached = f", and {answer.cached_runs} more from the cache" if answer.cached_runs else ""
    environments = words.counted(answer.environments, "environment")
    parts.append(f"{environments}, {words.counted(answer.runs, 'run')}{cached}.")
    return "\n\n".join(parts)


def sentence(finding: Finding) -> str:
    verb = "broke" if finding.kind == "regression" else "fixed"
    subject = f"{finding.package} {finding.after}"
    if finding.untested:
        subject = f"A release of {finding.package} after {finding.before}, up to {finding.after},"
    if finding.after == "none":
        subject = f"Removing {finding.package}"
    if finding.together:
        subject += f" together with {words.spans(finding.together)}"
    moved = words.spans({finding.package: (finding.before, finding.after)})
    via = f", which came with {words.spans(finding.via)}" if finding.via else ""
    turn = f"{finding.verdicts[0]} -> {finding.verdicts[1]}"
    return f"{subject} {verb} {finding.case}: a {finding.kind} ({turn}) in {moved}{via}."


def markdown_block(answer: Bisection) -> str:
    script = f"{answer.case}.py"
    parts = []
    for finding in answer.changes:
        facts = [*_evidence(finding, answer), f"Python {finding.python} on {finding.platform}"]
        commands = [
            _command(name, pins, python_series(finding.python), script)
            for name, pins in (("passes", finding.passing), ("fails", finding.failing))
        ]
        parts += [
            f"**{escape.markdown(sentence(finding).replace('->', '→'))}**",
            "\n".join(f"- {escape.markdown(fact.replace('->', '→'))}" for fact in facts),
            escape.fenced("\n".join(commands), "sh"),
        ]
    return "\n\n".join(
        [*parts, f"{escape.markdown(script)}:", escape.fenced(answer.source, "python")]
    )


def _command(name: str, pins: Pins, python: str, script: str) -> str:
    install = f"uv pip install -p {name} --no-deps {shlex.join(as_requirements(pins))} && " * bool(
        pins
    )
    return (
        f"uv venv -p {python} {name} && {install}{name}/bin/python -I {shlex.quote('./' + script)}"
    )


def _evidence(finding: Finding, answer: Bisection) -> list[str]:
    dates = [f"{version} on {day}" for version, day in finding.released.items()]
    how = (
        "the case fails only when all of these are at the failing version"
        if finding.separable
        else "no mixture of their versions could be judged, so they cannot be told apart"
    )
    passed = f"the passing side passed {words.counted(finding.passing_runs, 'time')}"
    passed += f", and the failing side failed {words.counted(finding.failing_runs, 'time')}"
    if finding.confidence:
        sure = min(finding.confidence, 0.9999)
        passed += f"; the bad end fails in {answer.failure_rate:.0%} of runs; {sure:.2%} confidence"
    facts = {
        "signature": finding.signature,
        "released": ", ".join(dates),
        "yanked": ", ".join(finding.yanked),
        "could not be judged": words.some(finding.untested),
        "together": how if finding.together else "",
        "to avoid it": " ".join(finding.avoid) or f"uninstall {finding.package}",
        "stand-in": words.stand_ins(finding.installed_as) if finding.stand_in else "",
        "runs": passed,
    }
    return [f"{k}: {v}" for k, v in facts.items() if v] + [
        f"note: {note}" for note in finding.notes
    ]


def _skipped(answer: Bisection) -> list[str]:
    by_reason: dict[tuple[str, str], list[str]] = {}
    for release, reason in answer.skipped.items():
        package, _, version = release.partition(" ")
        by_reason.setdefault((package, reason), []).append(version)
    lines = [f"{name} {', '.join(versions)}: {why}" for (name, why), versions in by_reason.items()]
    if any(why.startswith(("crash", "wrong", "hang")) for _, why in by_reason):
        lines.append("If one of these is really the same failure, widen the match with --match.")
    return lines


def _listed(title: str, items: list[str]) -> str:
    return "\n".join([words.wrapped(title), *(words.wrapped(i, "  ", "    ") for i in items)])
