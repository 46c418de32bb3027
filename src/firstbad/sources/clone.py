"""A private clone of a package's repository."""

import os
from pathlib import Path

from firstbad.config.git import git_line, run_git
from firstbad.errors import HarnessError
from firstbad.text import shorten, without_credentials

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.autocrlf": "false",
    "http.lowSpeedLimit": "1",  # Together, these end a download that has stalled.
    "http.lowSpeedTime": "60",
}


class GitFailure(HarnessError):
    """The message is git's own."""


class Clone:
    def __init__(self, address: str, folder: Path) -> None:
        self.folder = folder
        path = Path(os.path.expanduser(address))
        if path.is_dir():
            source = git_line(path, "rev-parse", "--show-toplevel") or str(path.resolve())
            how = "--no-hardlinks"
            if not any(Path(source, name).exists() for name in (".git", "HEAD")):
                raise GitFailure("that folder is not a git repository")
        else:  # Files are downloaded only for the commits that are built.
            source = str(path.resolve()) if path.is_file() else address.removeprefix("git+")
            how = "--filter=blob:none"
        settings = [f"--config={name}={value}" for name, value in _SETTINGS.items()]
        self._git("clone", "-q", "--no-checkout", "--template=", how, *settings, "--", source, ".")

    @property
    def tags(self) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").split()

    def commit_of(self, tag: str) -> str:
        return self._git("rev-parse", f"refs/tags/{tag}^{{commit}}")

    def parents(self, *tips: str) -> dict[str, list[str]]:
        """Of every commit up to these, newest first."""
        lines = self._git("rev-list", "--topo-order", "--parents", *tips, "--").splitlines()
        return {commit: parents for commit, *parents in map(str.split, lines)}

    def fact(self, commit: str, placeholder: str) -> str:
        """One of git's format placeholders, such as %s for the subject."""
        return self._git(
            "log", "-1", "--no-show-signature", f"--format={placeholder}", commit, "--"
        )

    def check_out(self, commit: str) -> None:
        """Nothing stays from the last build, which could otherwise end up in this one."""
        self._git("checkout", "-q", "--force", "--detach", commit)
        self._git("clean", "-qffdx")
        if (self.folder / ".gitmodules").exists():
            # A submodule may be gone, and may not be needed. If it is, the build will say so.
            run_git(self.folder, "submodule", "update", "--init", "--recursive", "--force")
            run_git(self.folder, "submodule", "foreach", "--recursive", "git clean -qffdx")

    def files(self, *names: str) -> list[Path]:
        """Those with one of these names, in any folder of the commit that is checked out."""
        paths = self._git("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in names))
        return [self.folder / path for path in paths.split("\0") if path]

    def _git(self, *arguments: str) -> str:
        try:
            done = run_git(self.folder, *arguments)
        except FileNotFoundError:
            raise GitFailure("git is not installed") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines() or ["git failed"]
            cause = next((line for line in lines if line.startswith("fatal:")), lines[-1])
            raise GitFailure(shorten(without_credentials(cause.removeprefix("fatal: ")), 300))
        return done.stdout.decode(errors="replace").strip()
