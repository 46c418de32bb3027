"""Lists and grids that can be laid out as text of any width, or as Markdown."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from firstbad.report import escape, words


@dataclass
class Listing:
    title: str  # With none, the items are sentences that stand alone.
    items: list[str]

    def text(self) -> str:
        indent = "  " if self.title else ""
        lines = [words.wrapped(item, indent, indent + "  ") for item in self.items if item]
        return "\n".join([words.wrapped(self.title), *lines] if self.title else lines)

    def markdown(self) -> str:
        items = "\n".join(f"- {escape.markdown(item)}" for item in self.items if item)
        return f"**{escape.markdown(self.title)}**\n\n{items}".strip() if self.title else items


@dataclass
class Grid:
    title: str
    headers: list[list[str]]
    rows: list[list[str]]
    labels: int  # how many columns name the row
    blank: Collection[str] = ()  # A row with only these is left out of a part of a split grid.
    gap: int = 1

    def text(self) -> str:
        title = words.wrapped(self.title)
        if not self.rows:
            return title
        table = [[words.fitted_name(text) for text in row] for row in [*self.headers, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        top, parts = len(self.headers), []
        for columns in self._parts(widths):
            rows = [r for r in table[top:] if any(r[n] not in self.blank for n in columns)]
            shown = [*range(self.labels), *columns]
            lines = [
                (" " * self.gap).join(row[n].ljust(widths[n]) for n in shown).rstrip()
                for row in [*table[:top], *rows]
            ]
            parts.append("\n".join(lines))
        return title + "\n" + "\n\n".join(parts)

    def markdown(self) -> str:
        title = f"**{escape.markdown(self.title)}**"
        if not self.rows:
            return title
        header = [
            "<br>".join(escape.markdown(text) for text in column if text)
            for column in zip(*self.headers, strict=True)
        ]
        body = [[*map(escape.markdown, row)] for row in self.rows]
        lines = (f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])
        return title + "\n\n" + "\n".join(lines)

    def _parts(self, widths: list[int]) -> Iterator[list[int]]:
        """The columns, in as few parts as fit the width, and those of about equal size."""
        room = words.width() - sum(widths[: self.labels]) - self.gap * (self.labels - 1)
        columns = list(range(self.labels, len(widths)))
        for size in range(len(columns), 0, -1):
            parts = [columns[start : start + size] for start in range(0, len(columns), size)]
            is_even = size - len(parts[-1]) < len(parts)
            fits = all(sum(widths[n] + self.gap for n in part) <= room for part in parts)
            if (is_even and fits) or size == 1:
                yield from parts
                return


Block = Listing | Grid
