"""From what the user names (a script, tests, a notebook or a command) to a case."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from firstbad.config import values
from firstbad.config.case import Case, Invocation, load_case
from firstbad.config.checkout import Checkout
from firstbad.config.formats import lines
from firstbad.config.formats.entries import Origin, Role
from firstbad.config.local_project import Local, LocalProject, find_project, has_project
from firstbad.config.notebook import as_script, read_cells
from firstbad.config.pytest_files import is_for_pytest
from firstbad.config.surroundings import Surroundings, words_in
from firstbad.errors import UsageError
from firstbad.model.requirements import name_of

LONG_TIMEOUT = 600  # for a command or a notebook, which is seldom a minimal example


class CaseLoader:
    def __init__(self, here: Path, skip: Collection[str] = ()) -> None:
        """`skip` are paths in the current folder that are no part of the user's project."""
        self._here, self._skip = here, skip
        self._checkouts: dict[Path, Checkout] = {}
        self._projects: dict[Path, LocalProject] = {}

    def named(self, text: str, arguments: Sequence[str] = ()) -> Case | None:
        """None if there is no such file or folder."""
        file, is_test, _ = text.partition("::")
        path = self._here / file
        if os.path.isfile(path) and not is_test:
            if path.suffix == ".ipynb":
                return self._notebook(path, arguments)
            case = load_case(Path(text))
            if not is_for_pytest(path.name, case.syntax):
                return self._in_surroundings(case.invoked(arguments=tuple(arguments)), path)
            return self._tests(text, arguments, case)
        return self._tests(text, arguments) if os.path.exists(path) else None

    def declared_script(self, path: Path, others: Collection[str]) -> Case:
        """It does not see the other cases, so that editing one has nothing else run again."""
        case = load_case(path).invoked(path=path.name)
        if is_for_pytest(path.name, case.syntax):
            case = _needing_pytest(case.invoked(command=("pytest", path.name)))
        around = Surroundings(
            path.parent.resolve(), path.name, words_in(case.code), frozenset(others)
        )
        return replace(case, surroundings=around)

    def command(self, words: Sequence[str], *, installs_project: bool = True) -> Case:
        return self._command(words, find_project(self._here) or self._here, installs_project)

    def requiring(self, case: Case, texts: Sequence[str], source: str) -> Case:
        """With local projects such as `.[test]`, and files of requirements."""
        for text in texts:
            with values.blaming(source):
                if file := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", text):
                    case = self._with_file(case, file[1], source)
                else:
                    case = self._with_folder(case, text)
        return case

    def with_groups(self, case: Case, groups: Sequence[str]) -> Case:
        folder = find_project(self._here)
        if folder is None:
            raise UsageError("--group: there is no pyproject.toml in this folder or above it")
        names = tuple(map(values.package_name, groups))
        return self._adding(case, Local(self.project(folder), groups=names))

    def project(self, folder: Path) -> LocalProject:
        if folder not in self._projects:
            self._projects[folder] = LocalProject(folder, self._checkout(folder))
        return self._projects[folder]

    def _checkout(self, folder: Path) -> Checkout:
        """A project within another is a part of that one's copy."""
        around = find_project(self._here) or self._here
        known = [root for root in self._checkouts if folder.is_relative_to(root)]
        root = known[0] if known else folder
        if root not in self._checkouts:
            skip = [os.path.relpath(self._here / path, root) for path in self._skip]
            self._checkouts[root] = Checkout.scan(root, skip if root == around else ())
        return self._checkouts[root]

    def _tests(self, text: str, arguments: Sequence[str], script: Case | None = None) -> Case:
        file, separator, test = text.partition("::")
        path = (self._here / file).resolve()
        folder = path if path.is_dir() else path.parent
        own, current = find_project(folder), find_project(self._here)
        is_here = path.is_relative_to(current or self._here)
        root = (current or own or self._here) if is_here else (own or folder)
        start = self._here if self._here.is_relative_to(root) else root
        words = ["pytest", os.path.relpath(path, start) + separator + test, *arguments]
        case = replace(self._command(words, root, installs_project=True), name=text)
        if script is None:
            return case
        case = replace(case, dependencies=script.dependencies, settings=script.settings)
        return _needing_pytest(case).limited_by(script.settings)

    def _command(self, words: Sequence[str], root: Path, installs_project: bool) -> Case:
        start = os.path.relpath(self._here, root) if self._here.is_relative_to(root) else "."
        # A path into the checkout must lead into the copy.
        words = [_relative(word, root, root / start) for word in words]
        line = shlex.join(words)
        invocation = Invocation(command=tuple(words), start_in=start)
        case = Case(line, line, timeout=LONG_TIMEOUT, invocation=invocation)
        case = replace(case, checkout=self._checkout(root))
        if installs_project and has_project(root):
            case = self._adding(case, self._with_default_groups(self.project(root)))
        return _needing_pytest(case) if {"pytest", "py.test"} & {*words[:4]} else case

    def _notebook(self, path: Path, arguments: Sequence[str]) -> Case:
        if arguments:
            raise UsageError(f"{path.name}: a notebook takes no arguments; use --env NAME=VALUE")
        cells = read_cells(path)
        invocation = Invocation(path=path.name, cells=cells)
        case = Case(path.stem, as_script(cells), timeout=LONG_TIMEOUT, invocation=invocation)
        return self._in_surroundings(case, path)

    def _in_surroundings(self, case: Case, path: Path) -> Case:
        """It runs in the current folder, as under `python`, unless it lies outside that."""
        path = Path(os.path.abspath(path))
        root = self._here if path.is_relative_to(self._here) else path.parent
        own = os.path.relpath(path, root)
        words = words_in(case.code, case.invocation.arguments)
        return replace(case.invoked(path=own), surroundings=Surroundings(root, own, words))

    def _with_file(self, case: Case, name: str, source: str) -> Case:
        for entry in lines.included(name, (self._here / "arguments",), source):
            if entry.unreadable:
                raise ValueError(
                    f"{entry.where}: expected a requirement, found {entry.unreadable!r}"
                )
            if entry.origin is Origin.ELSEWHERE and re.match(
                r"(-e|--editable)?\s*[./]", entry.text
            ):
                case = self._with_folder(case, entry.text)
            elif entry.role is Role.REQUIREMENT:
                with values.blaming(entry.where):
                    text = values.requirement(entry.text or entry.name + entry.condition)
                case = replace(case, dependencies=(*case.dependencies, text))
        return case

    def _with_folder(self, case: Case, text: str) -> Case:
        found = re.fullmatch(r"(?:(?:-e|--editable)[\s=]*)?(.*?)(?:\[(.*)\])?", text)
        assert found
        folder = (self._here / os.path.expanduser(found[1])).resolve()
        if not has_project(folder):
            raise ValueError(
                f"expected {found[1]} to be a folder with a pyproject.toml or a setup.py"
            )
        extras = tuple(map(values.package_name, filter(None, (found[2] or "").split(","))))
        project = self.project(folder)
        is_current = folder == find_project(self._here) and bool(case.invocation.command)
        local = self._with_default_groups(project) if is_current else Local(project)
        return self._adding(case, replace(local, extras=extras))

    def _with_default_groups(self, project: LocalProject) -> Local:
        return Local(project, groups=tuple(name for name, is_on in project.groups.items() if is_on))

    def _adding(self, case: Case, local: Local) -> Case:
        """A script within a project that is installed runs in that project's copy."""
        case, around = replace(case, local=(*case.local, local)), case.surroundings
        checkout = local.project.checkout
        if around is None or not around.root.is_relative_to(checkout.root):
            return case
        start = os.path.relpath(around.root, checkout.root)
        case = case.invoked(path=os.path.normpath(f"{start}/{around.own_path}"), start_in=start)
        return replace(case, checkout=checkout, surroundings=None)


def _needing_pytest(case: Case) -> Case:
    has_it = "pytest" in map(name_of, case.dependencies)
    return case if has_it else replace(case, dependencies=(*case.dependencies, "pytest"))


def _relative(word: str, root: Path, start: Path) -> str:
    option, equals, value = word.rpartition("=") if word.startswith("-") else ("", "", word)
    if os.path.isabs(value) and Path(value).is_relative_to(root):
        value = os.path.join(".", os.path.relpath(value, start))
    return option + equals + value
