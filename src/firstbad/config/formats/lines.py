"""One package to a line: requirements files, `pip list` and `conda list`.

Each line is told by its own shape, since people cut such output down with grep.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from firstbad.config.commits import File, text_of
from firstbad.config.formats import conda
from firstbad.config.formats.entries import NAME, Entry, Origin, Role, from_requirement
from firstbad.config.values import blaming
from firstbad.errors import UsageError
from firstbad.model.revisions import PYTHON

_INCLUDE = re.compile(r"(-r|-c|--requirement\b|--constraint\b)[\s=]*(.*)")
_ELSEWHERE = re.compile(r"-e|--editable|[./~]|file:|[\w+]+://|[^\s@]+(/\S*|\.(whl|zip|tar\.gz))$")
_HEADER = re.compile(r"(Package|Name)\s+Version\b")
_ROW = re.compile(rf"({NAME})\s+(\d\S*)(?:\s+(\S+).*)?")
_UV_TITLE = re.compile(r"Using Python (3\.\d+)\S* environment")
# Rules, pip's other options, a shell's prompt, and what the tools print around their lists.
_NOISE = re.compile(
    r"[-─\s]+$|--?[a-z]|(\(\S+\) )?[$%] |@EXPLICIT|List of packages in|"
    r"\[notice\]|WARNING:|DEPRECATION:|You should consider upgrading"
)


def entries(
    text: str, path: File, source: str, start: int = 1, parents: tuple[File, ...] = ()
) -> Iterator[Entry]:
    header = ""
    for number, line in _joined(text, start):
        where = f"{source}: line {number}"
        if include := _INCLUDE.fullmatch(line):
            found = included(include[2].strip("'\""), (*parents, path), where)
            if include[1] in ("-c", "--constraint"):
                found = [replace(entry, role=Role.CONSTRAINT) for entry in found]
            yield from found
        elif archive := conda.ARCHIVE.fullmatch(line):
            yield conda.from_installed(archive[1], archive[2], archive[3], where)
        elif _ELSEWHERE.match(line) and "::" not in line:
            name = re.search(rf"[#&]egg=({NAME})|(\w+)-\d[^/]*\.whl", line)
            yield Entry(
                where, (name[1] or name[2]) if name else "", origin=Origin.ELSEWHERE, text=line
            )
        elif _HEADER.match(line):
            header = line
        elif title := _UV_TITLE.match(line):
            yield Entry(where, PYTHON, f"=={title[1]}")
        elif row := _ROW.fullmatch(line):
            yield _from_row(row, header, where)
        elif re.match(rf"(\S+::)?{NAME}=\d", line):
            yield conda.from_spec(line, where)
        elif not _NOISE.match(line):
            yield from_requirement(re.sub(r"\s--[a-z].*", "", line).strip(), where)


def _joined(text: str, start: int) -> Iterator[tuple[int, str]]:
    """Lines without comments, each joined to its continuations, with the number of the first."""
    pending, first = "", start
    for number, line in enumerate([*text.split("\n"), ""], start):
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        pending += line.removesuffix("\\")
        if not line.endswith("\\"):
            if pending.strip():
                yield first, pending.strip()
            pending, first = "", number + 1


def included(name: str, parents: tuple[File, ...], where: str) -> list[Entry]:
    """The entries of a file that the last of `parents` names."""
    path = parents[-1].parent / name
    with blaming(where):
        if "://" in name:
            raise ValueError("includes a file by its address; download it, and give its path")
        if path.resolve() in [parent.resolve() for parent in parents]:
            raise ValueError(f"{path} includes itself")
        try:
            text = text_of(path)
        except UsageError as error:
            raise ValueError(error) from None
    return list(entries(text, path, str(path), parents=parents))


def _from_row(row: re.Match[str], header: str, where: str) -> Entry:
    name, version, third = row.groups("")
    if header.startswith("Package"):
        column = header.find("Editable project location")
        is_editable = column >= 0 and bool(row.string[column : column + 2].strip())
    else:
        is_editable = bool(re.search(r"[/\\]", third))
        if third and not is_editable:
            return conda.from_installed(name, version, third, where)
    origin = Origin.ELSEWHERE if is_editable else Origin.INDEX
    return Entry(where, name, f"=={version}", origin=origin)
