"""The ways in which a program can be run: as a script, or as the cells of a notebook."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

from firstbad.config.case import Case
from firstbad.config.notebook import NotebookCell, as_script
from firstbad.envs.spec import EnvSpec
from firstbad.shrinking import cells, syntax


@dataclass(frozen=True)
class Form:
    original: Case
    good: EnvSpec
    bad: EnvSpec
    in_kernel: bool

    def case(self, program: str, header: str = "") -> Case:
        """It has the original's name, files, arguments and limits."""
        case = replace(self.original, metadata_lines=range(0))
        if self.in_kernel:
            written = (*([NotebookCell(header.rstrip())] if header else []), *cells.split(program))
            return replace(case, source=as_script(written)).invoked(cells=written)
        if case.invocation.cells is not None:  # A notebook runs in its own folder.
            path = PurePath(case.path).with_suffix(".py")
            case = case.invoked(cells=None, path=str(path), start_in=str(path.parent))
        return replace(case, source=header + cells.runnable(program))


def starting_points(own: Form, *, may_use_kernel: bool) -> Iterator[tuple[Form, str]]:
    """The program in each form that may show the bug, the quickest to run first."""
    if own.original.invocation.cells is None:
        yield own, syntax.unparse(syntax.parse(own.original.code))
        return
    program = cells.join(own.original.invocation.cells)
    as_a_script = replace(own, in_kernel=False)
    # The kernel's own packages stay only if the code turns out to need them.
    good, bad = (spec.requesting(tools=()) for spec in (own.good, own.bad))
    for form in (replace(as_a_script, good=good, bad=bad), as_a_script):
        yield from ((form, plain) for plain in dict.fromkeys(cells.without_ipython(program)))
    if may_use_kernel:
        yield own, program


def code_of(case: Case) -> str:
    written = case.invocation.cells
    return case.code if written is None else "\n\n".join(cell.source for cell in written) + "\n"
