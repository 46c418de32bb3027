"""Asking the operating system's own tools."""

import subprocess


def tool_output(*command: str, timeout: float = 5) -> str:
    """A tool's output, or nothing where the tool is missing or fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode("utf-8", "replace").strip()
