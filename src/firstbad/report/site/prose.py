"""Text from cases as HTML. All of it is escaped, and only two things become markup."""

import re
from collections.abc import Collection

from markupsafe import Markup, escape

from firstbad.report.escape import printable

LONGEST_ADDRESS = 50
_CODE_OR_ADDRESS = re.compile(r"(`[^`\n]+`|https?://[^\s;)]*[^\s;).,])")


def prose(text: str, links: Collection[str] = ()) -> Markup:
    """`Backticks` mark code. An address is a link only if it is one of those given."""
    html = Markup()
    for n, part in enumerate(_CODE_OR_ADDRESS.split(printable(text))):
        if n % 2 and part.startswith("`"):
            html += Markup("<code>{}</code>").format(part[1:-1])
        elif n % 2 and part in links:
            html += link(part)
        else:
            html += part
    return html


def whole_words(command: str) -> Markup:
    """Each word in a span, so that no line breaks at a hyphen within a package's name."""
    words = str(escape(printable(command))).split(" ")
    return Markup(" ".join(f"<span>{word}</span>" for word in words))


def link(address: str) -> Markup:
    """A long address is named for its site, since it would take several lines on a phone."""
    name = address.partition("://")[2]
    name = name if len(name) <= LONGEST_ADDRESS else name.partition("/")[0]
    return Markup('<a href="{}" rel="noreferrer">{}</a>').format(address, name)
