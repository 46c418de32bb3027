"""What `run` and `bisect` are asked about: a case, with the options laid over it."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

from firstbad.bisection.options import RunOptions
from firstbad.config.case import Case
from firstbad.config.matrix import Matrix
from firstbad.config.project import Project
from firstbad.errors import UsageError
from firstbad.model.requirements import name_of

Named = str | PathLike[str] | Sequence[str]  # a list of words is a command


@dataclass(frozen=True)
class Subject:
    project: Project
    case: Case
    options: RunOptions
    is_declared: bool

    def matrix(self, named: Iterable[str] = ()) -> Matrix | None:
        """A script about other packages has no use for the matrix that happens to lie beside it."""
        matrix = self.project.matrix
        if matrix is None or self.is_declared:
            return matrix
        requirements = (*self.options.requirements, *self.case.dependencies)
        mentioned = {*named, *self.options.absent, *map(name_of, requirements)}
        if self.case.checkouts:  # It has its own requirements. It may still need a stand-in.
            return None if mentioned.isdisjoint(matrix.packages) else matrix
        return None if mentioned and mentioned.isdisjoint(matrix.axes) else matrix


def load_subject(project: Project, named: Named, options: RunOptions) -> Subject:
    loader, arguments = project.loader, options.arguments
    if isinstance(named, str | PathLike):
        text = os.fspath(named)
        command = [os.path.join(".", text), *arguments] if _is_shell_script(text) else None
    elif not named:
        raise UsageError("expected a script, a test, a notebook, or a command after --")
    else:
        text, *rest = command = [str(word) for word in (*named, *arguments)]
        arguments = tuple(rest)
    declared = project.declared_name(text)
    if command and not (declared or _is_run_by_python(text, arguments)):
        case, declared = loader.command(command), None
    elif declared:
        case = project.declared_case(declared)
        if words := case.invocation.command:
            case = case.invoked(command=(*words, *arguments))
        else:
            case = case.invoked(arguments=arguments)
    else:
        case = loader.named(text, arguments) or project.refuse(text)
    case = loader.requiring(case, options.folders_and_files, "--with")
    if options.groups:
        case = loader.with_groups(case, options.groups)
    case = case.invoked(variables=options.variables, bad_if=options.bad_if)
    return Subject(project, case, options, declared is not None)


def _is_shell_script(path: str) -> bool:
    if path.endswith(".py") or not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return False
    with open(path, "rb") as file:
        return bool(re.match(rb"#!.*\b(ba|z|da)?sh\b", file.readline(200)))


def _is_run_by_python(word: str, arguments: Sequence[str]) -> bool:
    """Whether the first word after -- is a script, a test or a notebook, and not a program."""
    path = word.partition("::")[0]
    if path.endswith((".py", ".ipynb")) or not os.path.isfile(path):
        return path.endswith((".py", ".ipynb"))
    with open(path, "rb") as file:
        is_python = b"python" in file.readline(200)
    return not arguments and (is_python or not os.access(path, os.X_OK))
