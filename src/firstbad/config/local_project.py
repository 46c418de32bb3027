"""A Python project in a folder on this machine: what it is called, and what it requires."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from firstbad.config import values
from firstbad.config.checkout import Checkout
from firstbad.config.commits import File
from firstbad.config.tables import parse_toml
from firstbad.errors import UsageError, did_you_mean
from firstbad.files import read_text

Table = dict[str, Any]

PROJECT_FILES = ("pyproject.toml", "setup.py")


@dataclass(frozen=True, eq=False)
class LocalProject:
    folder: Path
    checkout: Checkout  # which holds it

    @property
    def subfolder(self) -> Path:
        return self.folder.relative_to(self.checkout.root)

    @cached_property
    def _document(self) -> Table:
        return _read_pyproject(self.folder)

    @property
    def _project(self) -> Table:
        return _table(self._document, "project")

    @property
    def name(self) -> str | None:
        """None if only a build can tell."""
        name = self._project.get("name") or _table(self._document, "tool", "poetry").get("name")
        return canonicalize_name(name) if name else None

    @property
    def backend(self) -> str:
        return str(_table(self._document, "build-system").get("build-backend", ""))

    @property
    def is_package(self) -> bool:
        """Whether it is installed itself. An application often only lists its dependencies."""
        document, poetry = self._document, _table(self._document, "tool", "poetry")
        has_build = "build-system" in document or (self.folder / "setup.py").exists() or poetry
        by_default = has_build and poetry.get("package-mode", True)
        return bool(_table(document, "tool", "uv").get("package", by_default))

    @property
    def declared(self) -> dict[str, list[str]] | None:
        """The requirements of each extra, with its own under "". None if only a build can tell."""
        project = self._project
        if _table(self._document, "tool", "poetry", "dependencies") and not project.get(
            "dependencies"
        ):
            from firstbad.config.formats.poetry import declared

            return declared(self._document, self.folder)
        is_dynamic = {"dependencies", "optional-dependencies"} & {*project.get("dynamic", ())}
        if self.is_package and (is_dynamic or not project):
            return None
        extras = _table(project, "optional-dependencies")
        return {"": project.get("dependencies", [])} | {
            canonicalize_name(extra): texts for extra, texts in extras.items()
        }

    @property
    def requires_python(self) -> str:
        if constraint := _table(self._document, "tool", "poetry", "dependencies").get("python"):
            from firstbad.config.formats.constraints import from_constraint

            return from_constraint("python", constraint, "").condition or "*"
        with values.blaming(f"{self.pyproject}: requires-python"):
            return values.condition(self._project.get("requires-python", "*"))

    @property
    def groups(self) -> dict[str, bool]:
        """Each dependency group, and whether it is installed unasked."""
        uv, poetry = (_table(self._document, "tool", name) for name in ("uv", "poetry"))
        defaults = uv.get("default-groups", ["dev"])
        names = [*_table(self._document, "dependency-groups")]
        names += ["dev"] if "dev-dependencies" in uv else []
        found = {name: defaults == "all" or name in defaults or bool(poetry) for name in names}
        found |= {"dev": True} if "dev-dependencies" in poetry else {}
        found |= {name: not g.get("optional") for name, g in _table(poetry, "group").items()}
        return {canonicalize_name(name): is_default for name, is_default in found.items()}

    def group(self, name: str) -> list[str]:
        if name not in self.groups:
            hint = did_you_mean(name, self.groups) if self.groups else "it has none"
            raise UsageError(f"--group: {self.pyproject} has no group {name!r}; {hint}")
        standard = _table(self._document, "dependency-groups")
        texts = self._from_poetry(name)
        if name == "dev":
            texts += _table(self._document, "tool", "uv").get("dev-dependencies", [])
        try:
            if name in {str(canonicalize_name(key)) for key in standard}:
                texts += resolve_dependency_groups(standard, name)
        except ExceptionGroup as errors:
            raise UsageError(f"{self.pyproject}: group {name}: {errors.exceptions[0]}") from None
        return texts

    def source_of(self, name: str) -> Path | str | None:
        """The folder or the address that tool.uv.sources gives for a package, if any."""
        workspace = next(_workspaces(self.folder), self.folder)
        for folder in dict.fromkeys([self.folder, workspace]):
            sources = _table(_read_pyproject(folder), "tool", "uv", "sources")
            source = {str(canonicalize_name(key)): sources[key] for key in sources}.get(name)
            source = source[0] if isinstance(source, list) else source
            if not source or "index" in source:
                continue
            if "path" in source:
                return (folder / str(source["path"])).resolve()
            return _member(workspace, name) if "workspace" in source else str(source)
        return None

    @property
    def pyproject(self) -> Path:
        return self.folder / "pyproject.toml"

    def _from_poetry(self, group: str) -> list[str]:
        if not _table(self._document, "tool", "poetry"):
            return []
        from firstbad.config.formats.poetry import in_group

        return in_group(self._document, group, self.folder)


@dataclass(frozen=True)
class Local:
    """A project that was asked for, as with `--with ".[test]"`."""

    project: LocalProject
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


def has_project(folder: File) -> bool:
    return any((folder / name).is_file() for name in PROJECT_FILES)


def find_project(start: Path) -> Path | None:
    """The nearest folder with a project, at or above this one, within the same repository."""
    for folder in (start, *start.parents):
        if has_project(folder):
            return folder
        if (folder / ".git").exists() or folder.parent == Path.home():
            break
    return None


def _read_pyproject(folder: Path) -> Table:
    path = folder / "pyproject.toml"
    return parse_toml(read_text(path), path) if path.is_file() else {}


def _table(document: Table, *keys: str) -> Table:
    for key in keys:
        document = document.get(key, {})
        if not isinstance(document, dict):
            raise UsageError(f"pyproject.toml: {'.'.join(keys)}: expected a table")
    return document


def _workspaces(folder: Path) -> Iterator[Path]:
    for each in (folder, *folder.parents):
        if "workspace" in _table(_read_pyproject(each), "tool", "uv"):
            yield each
        if (each / ".git").exists():
            return


def _member(workspace: Path, name: str) -> Path:
    patterns = _table(_read_pyproject(workspace), "tool", "uv", "workspace").get("members", [])
    for folder in [workspace, *(path for pattern in patterns for path in workspace.glob(pattern))]:
        if canonicalize_name(_table(_read_pyproject(folder), "project").get("name", "")) == name:
            return folder.resolve()
    raise UsageError(f"{workspace / 'pyproject.toml'}: the workspace has no member named {name}")
