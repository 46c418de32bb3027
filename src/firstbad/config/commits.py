"""The files of a commit, read from git with no checkout."""

import posixpath
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from firstbad.config.git import git, git_line
from firstbad.errors import UsageError
from firstbad.files import decode, read_text


@dataclass(frozen=True)
class Commit:
    name: str  # as the user spelled it
    sha: str
    root: Path  # of the working tree

    @classmethod
    def named(cls, name: str, folder: Path) -> Self | None:
        """In the repository that holds this folder."""
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        sha = git_line(folder, *verify, f"{name}^{{commit}}") if name else None
        root = sha and git_line(folder, "rev-parse", "--show-toplevel")
        return cls(name, sha, Path(root)) if sha and root and sha.isalnum() else None

    @property
    def moment(self) -> datetime:
        header = git_line(self.root, "rev-list", "--timestamp", "--max-count=1", self.sha) or "0"
        return datetime.fromtimestamp(int(header.split()[0]), UTC)

    def at(self, path: Path) -> "CommittedFile":
        """What it has in the place of a path of the working tree."""
        return CommittedFile(self, ".") / posixpath.relpath(path.resolve(), self.root.resolve())


@dataclass(frozen=True)
class CommittedFile:
    """A file or a folder of a commit, with as much of Path as the readers of pins use."""

    commit: Commit
    path: str  # from the top of the repository

    def __str__(self) -> str:
        return f"{self.commit.name}:{self.path}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.normpath(posixpath.join(self.path, name)))

    @property
    def parent(self) -> Self:
        return replace(self, path=posixpath.dirname(self.path) or ".")

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def resolve(self) -> Self:
        return self

    def exists(self) -> bool:
        return self._kind is not None

    def is_file(self) -> bool:
        return self._kind == "blob"

    def read_bytes(self) -> bytes:
        request = f"{self.commit.sha}:{self.path}\n"
        answer = git(self.commit.root, "cat-file", "--batch", "--follow-symlinks", stdin=request)
        header, _, content = (answer or b"").partition(b"\n")
        if header.split()[1:2] == [b"blob"]:
            return content.removesuffix(b"\n")
        cause = "this revision has no such file"
        if self.is_file():
            cause = (
                "it is a link that leads nowhere in this revision, or a partial clone has yet to "
                f"fetch it, which `git show {self}` would do"
            )
        raise UsageError(f"{self}: cannot be read: {cause}")

    @property
    def _kind(self) -> str | None:
        if self.path == ".":
            return "tree"
        listing = ("--literal-pathspecs", "ls-tree", self.commit.sha, "--", self.path)
        entry = git_line(self.commit.root, *listing)
        return entry.split()[1] if entry else None


File = Path | CommittedFile


def text_of(file: File) -> str:
    return read_text(file) if isinstance(file, Path) else decode(file.read_bytes(), file)
