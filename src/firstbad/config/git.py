"""Running git. The user's own repository is only ever read."""

import os
import subprocess
from pathlib import Path

# Inside a git hook, GIT_DIR and its like would point every command at one repository. So of git's
# variables only these are kept, which say how to reach a server.
_KEPT = ("GIT_CONFIG", "GIT_SSL", "GIT_SSH", "GIT_ASKPASS", "GIT_PROXY", "GIT_HTTP", "GIT_ALLOW")


def run_git(
    folder: Path, *arguments: str | Path, stdin: str = "", **more: str
) -> subprocess.CompletedProcess[bytes]:
    """`more` are environment variables. Raises FileNotFoundError if git is not installed."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_KEPT) or not name.startswith("GIT_")
    }
    variables |= {"GIT_TERMINAL_PROMPT": "0", **more}
    command = ["git", "--no-optional-locks", "-C", folder, *arguments]
    return subprocess.run(command, env=variables, input=os.fsencode(stdin), capture_output=True)


def git(folder: Path, *arguments: str | Path, stdin: str = "") -> bytes | None:
    """Its output, or None if it fails or is not installed."""
    try:  # A partial clone would download what it lacks, and so change the user's repository.
        done = run_git(folder, *arguments, stdin=stdin, GIT_NO_LAZY_FETCH="1")
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout


def git_line(folder: Path, *arguments: str | Path) -> str | None:
    """For a command that prints one line."""
    output = git(folder, *arguments)
    return None if output is None else os.fsdecode(output).removesuffix("\n")


def git_paths(folder: Path, *arguments: str | Path) -> set[str]:
    """For a command that lists paths, and takes -z."""
    listed = git(folder, *arguments, "-z") or b""
    return {os.fsdecode(path).removesuffix("/") for path in listed.split(b"\0") if path}
