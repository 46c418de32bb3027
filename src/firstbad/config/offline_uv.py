"""Asking uv about files that are already on this machine."""

import os
import subprocess
from pathlib import Path

from uv import find_uv_bin


def offline_uv(*arguments: str | Path) -> str:
    """uv's output, with none of the user's settings. Raises ValueError if it fails."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    command = [find_uv_bin(), *arguments, "--offline", "--no-config", "--no-cache", "--color=never"]
    done = subprocess.run(command, env=variables, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise ValueError(f"uv cannot read it: {' '.join(done.stderr.split())}")
    return done.stdout
