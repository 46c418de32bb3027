"""The table as a badge: how many of the combinations that matrix.toml lists pass."""

from html import escape as escape_markup

from firstbad.report import escape
from firstbad.results.declared import declared_cells
from firstbad.results.findings import Findings
from firstbad.text import counted

LABEL = "compatibility"
# White text has a contrast of at least 4.5 on each.
GREEN, AMBER, RED, GREY, DARK = "#1a7f37", "#9a6700", "#cf222e", "#6e7781", "#424a53"
LETTER, PADDING = 6.4, 6  # pixels

SVG = """\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" viewBox="0 0 {width} 20" \
role="img" aria-label="{title}">
<title>{title}</title>
<desc>{description}</desc>
<clipPath id="round"><rect width="{width}" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
{parts}
</g>
</svg>
"""
PART = """\
<rect x="{x}" width="{width}" height="20" fill="{colour}"/>
<text x="{text_x}" y="14" textLength="{length}" fill="#fff" aria-hidden="true">{text}</text>"""


def badge(findings: Findings) -> str:
    """Only a real run of today's code counts. A known failure is still not a pass."""
    matrix = findings.matrix
    listed = declared_cells(findings.cells, matrix) if matrix else findings.cells
    counting = [c for c in listed if c.is_judged and not (c.outdated or c.stand_in or c.simulator)]
    passes = sum(cell.verdict == "pass" for cell in counting)
    known = sum(bool(cell.known) for cell in counting)
    left_out = len(listed) - len(counting)

    message, colour = "no current results", GREY
    if counting:
        message = f"{passes} of {len(counting)} pass"
        message += f", {counted(known, 'known failure')}" if known else ""
        message += f", {left_out} not tested" if left_out else ""
        colour = RED if passes + known < len(counting) else AMBER if known else GREEN
    description = [
        f"{matrix.title}." if matrix and matrix.title else "",
        "It counts each case in each listed combination of versions, on each kind of machine.",
        "Not tested means not installed, not run, simulated, stood in for or out of date."
        if left_out
        else "",
        f"Last run on {max(cell.date for cell in counting)[:10]}." if counting else "",
    ]
    return _drawn(message, colour, " ".join(filter(None, description)))


def _drawn(message: str, colour: str, description: str) -> str:
    parts, x = [], 0
    for text, fill in ((LABEL, DARK), (message, colour)):
        length = round(len(text) * LETTER)
        width = length + 2 * PADDING
        place = {"x": x, "width": width, "text_x": x + PADDING, "length": length}
        parts.append(PART.format(**place, colour=fill, text=_escaped(text)))
        x += width
    title = _escaped(f"{LABEL}: {message}")
    return SVG.format(
        width=x, title=title, description=_escaped(description), parts="\n".join(parts)
    )


def _escaped(text: str) -> str:
    return escape_markup(escape.xml(text))
