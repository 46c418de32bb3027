"""Asking git about the user's repository, which is only ever read."""

import os
import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str | Path, stdin: str = "") -> bytes | None:
    """Its output, or None if it fails or is not installed."""
    # Inside a git hook, GIT_DIR and its like would point every command at one repository.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= {name: os.environ[name] for name in os.environ if name.startswith("GIT_CONFIG")}
    variables["GIT_NO_LAZY_FETCH"] = "1"  # A partial clone would download what it lacks.
    command = ["git", "--no-optional-locks", "-C", folder, *arguments]
    try:
        done = subprocess.run(command, env=variables, input=os.fsencode(stdin), capture_output=True)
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
