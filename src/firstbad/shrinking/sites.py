"""Where in a program a run failed, in terms that outlast the deletion of other lines."""

import ast
import copy
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from firstbad.config.case import Case
from firstbad.model.runs import Run
from firstbad.shrinking import cells, syntax

Path = tuple[ast.stmt, ...]  # a statement, after those that enclose it

_EXITS = re.compile(r"(sys\.|os\._)?exit\(|raise SystemExit")
_FRAME = re.compile(r'File "(.*)", line (\d+),? in (.*)')
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct")


@dataclass(frozen=True)
class Site:
    """A statement, with the `if` that decides it where the statement alone would always fail."""

    start: ast.stmt
    text: str
    words: Counter[str]


def sites(module: ast.Module, *, hangs: bool) -> Iterator[Site]:
    return (_site(path, hangs) for path in _paths(module))


def exits(module: ast.Module) -> set[str]:
    """The statements that end the program with a status, which leaves no traceback."""
    paths = (path for path in _paths(module) if _EXITS.match(ast.unparse(path[-1])))
    return {_site(path, hangs=False).text for path in paths}


def failing_site(case: Case, run: Run) -> Site | None:
    hangs = run.verdict == "hang"
    frames = _script_frames(case, run) if case.invocation.cells is None else _cell_frames(case, run)
    paths = [path for module, line in frames if (path := _path_to(module, line))]
    # A loop that never ends is caught at another line each time, or in a function that it calls.
    looping = [path for path in paths if hangs and any(isinstance(s, ast.While) for s in path)]
    return _site((looping or paths[-1:])[0], hangs) if paths else None


def library_function(case: Case, run: Run) -> str:
    """The function outside a script that raised its exception, or in which it was stopped."""
    if run.ended_by == "exit":
        # A script may catch any error and raise one of its own, so the causes count too.
        chain = _CHAINED.split(run.log) if run.exception else []
        frames = [frame for traceback in chain for frame in _FRAME.findall(traceback)[-1:]]
    else:  # In a busy hang, only the call that the script made stays the same.
        frames = _FRAME.findall(run.stacks or run.log)
        own = [n for n, (file, _, _) in enumerate(frames) if _is_script(file, case)]
        frames = frames[own[0] - 1 : own[0]] if own else []
    return "".join(f"{file} {name}" for file, _, name in frames if not _is_script(file, case))


def _is_script(file: str, case: Case) -> bool:
    """One that imports a module of its own name is run under a longer name."""
    return file in (f"<scratch>/{case.path}", f"<scratch>/{os.path.splitext(case.path)[0]}.case.py")


def _script_frames(case: Case, run: Run) -> list[tuple[ast.Module, int]]:
    lines = run.lines
    if not lines and run.exception:  # It was caught and printed, as unittest does.
        printed = [int(n) for file, n, _ in _FRAME.findall(run.log) if _is_script(file, case)]
        lines = [case.line_of_code(line) for line in printed[-1:]]
    module = syntax.parse(case.code)
    return [(module, line) for line in lines]


def _cell_frames(case: Case, run: Run) -> list[tuple[ast.Module, int]]:
    """A run knows only the number of its cell, so the lines come from the printed frames."""
    written = case.invocation.cells or ()
    modules = [cells.parse_cell(cell.source) for cell in cells.executed(written)]
    if run.exception:
        found = re.findall(r"(?m)^Cell In\[(\d+)\], line (\d+)", run.log)
        return [(modules[int(n) - 1], int(line)) for n, line in found if int(n) <= len(modules)]
    frames = []
    for file, line, name in _FRAME.findall(run.stacks or run.log)[::-1]:
        if not re.search(r"ipykernel_\d+/", file):
            continue
        if name == "<module>" and run.lines:
            frames.append((cells.parse_cell(written[run.lines[0] - 1].source), int(line)))
        for module in modules:
            if any(getattr(each, "name", None) == name for each in _path_to(module, int(line))):
                frames.append((module, int(line)))
    return frames


def _paths(node: ast.AST, around: Path = ()) -> Iterator[Path]:
    for block in syntax.blocks(node):
        for statement in block:
            yield (*around, statement)
            yield from _paths(statement, (*around, statement))


def _path_to(module: ast.Module, line: int) -> Path:
    def covers(statement: ast.stmt) -> bool:
        first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
        return first <= line <= (statement.end_lineno or first)

    return max((path for path in _paths(module) if covers(path[-1])), key=len, default=())


def _site(path: Path, hangs: bool) -> Site:
    loops = [statement for statement in path if isinstance(statement, ast.While)]
    if hangs and loops:
        return Site(loops[0], ast.unparse(loops[0]), syntax.words(loops[0]))
    own = _without_blocks(path[-1])
    guards = [statement for statement in path[:-1] if isinstance(statement, ast.If)]
    if guards and _always_fails(own):
        test = guards[-1].test
        text = f"if {ast.unparse(test)}: {ast.unparse(own)}"
        return Site(guards[-1], text, syntax.words(test) + syntax.words(own))
    return Site(path[-1], ast.unparse(own), syntax.words(own))


def _without_blocks(statement: ast.stmt) -> ast.stmt:
    head = copy.copy(statement)
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        if hasattr(head, name):
            setattr(head, name, [])
    return head


def _always_fails(statement: ast.stmt) -> bool:
    is_false = isinstance(statement, ast.Assert) and isinstance(statement.test, ast.Constant)
    is_exit = bool(_EXITS.match(ast.unparse(statement)))
    return is_false or is_exit or isinstance(statement, ast.Raise)
