"""The site as one Markdown file."""

from collections.abc import Iterable, Iterator

from firstbad.advice.choices import Choice
from firstbad.advice.workarounds import confirmation
from firstbad.model.revisions import label
from firstbad.report import escape, faults, words
from firstbad.report.commands import install_command
from firstbad.report.faults import Block
from firstbad.report.site.contents import Contents
from firstbad.report.table import as_markdown

text = escape.markdown


def site_markdown(site: Contents) -> str:
    parts = [f"# {text(site.catalog.title)}"]
    sections = {
        "What to install": _recommendation(site),
        f"What is known on {site.catalog.target}": _overview(site),
        "The faults": (part for case in site.catalog.cases for part in _fault(case, site)),
        "What loads": _loading(site),
        "Every run": [as_markdown(site.findings)],
    }
    for heading, section in sections.items():
        if body := [*filter(None, section)]:
            parts += [f"## {text(heading)}", *body]
    return "\n\n".join(parts) + "\n"


def _recommendation(site: Contents) -> Iterator[str]:
    for n, pick in enumerate(site.picks[site.python] if site.python else ()):
        assessment = pick.choice.assessment
        yield f"### {pick.heading}: {text(faults.named(assessment.installation))}"
        yield _commands([pick.choice, *(picks[n].choice for picks in site.picks.values())])
        for extra in pick.extras:
            yield f"With {text(extra.package)}:"
            yield _commands([extra.choice])
        for describe in (faults.fault_block, faults.unfixed_block, faults.evidence_block):
            yield from _block(describe(assessment, site.summary))
        yield from _block(faults.slowdown_block(assessment))


def _commands(choices: Iterable[Choice]) -> str:
    commands = dict.fromkeys(install_command(choice.candidate) for choice in choices)
    return escape.fenced("\n# or\n".join(commands), "sh")


def _block(block: Block | None) -> Iterator[str]:
    if block:
        yield text(block.heading)
        yield _bullets(
            " ".join([f"{item.case}: {item.text}" if item.case else item.text, *item.details])
            for item in block.items
        )


def _overview(site: Contents) -> Iterator[str]:
    usual = [column for column in reversed(site.overview.columns) if column.is_usual]
    loading = [column for column in usual if not column.warning]
    yield _bullets(column.warning for column in usual if column.warning)
    if loading:
        rows = [
            [label(column.pins)]
            + [mark.text if (mark := column.mark(case)) else "" for case in site.overview.cases]
            for column in loading
        ]
        yield _table([" / ".join(site.overview.axes), *site.overview.cases], rows)
        yield "A blank cell means that nothing is known, which is not a pass."


def _fault(case: str, site: Contents) -> Iterator[str]:
    known = site.catalog.knowledge(case)
    yield f"### {text(f'{case}: {known.title}' if known.title else case)}"
    yield text(" ".join(site.history.since(case)))
    yield _bullets(
        [
            *([words.SEVERITIES[known.severity]] if known.severity else []),
            *([f"Cause: {known.cause}"] if known.cause else []),
            *(f"Error text: {error}" for error in known.error_texts),
            *(
                f"Workaround{', by changing versions' if each.changes_versions else ''}: "
                f"{each.action} {f'Cost: {each.cost} ' if each.cost else ''}"
                f"{confirmation(each, site.summary.target)}. {each.link or ''}".strip()
                for each in sorted(known.workarounds, key=lambda each: each.changes_versions)
            ),
            *(f"Report, not measured here: {words.report_line(r)}" for r in known.reports),
        ]
    )


def _loading(site: Contents) -> Iterator[str]:
    for table in site.link_tables:
        yield "Read from the wheels, with nothing run. A pair that loads may still not work."
        rows = []
        for version, links in reversed(table.rows.items()):
            lacking: dict[str | None, list[str]] = {}
            for release, link in links.items():
                if not link.loads:
                    lacking.setdefault(link.missing, []).append(release)
            failures = (f"{', '.join(each)}: no {name}" for name, each in lacking.items())
            rows.append([version, ", ".join(table.loading(version)) or "none", "; ".join(failures)])
        yield _table([table.host, f"{table.plugin} that loads", "Does not load"], rows)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [[*map(text, header)], ["---"] * len(header), *([*map(text, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
