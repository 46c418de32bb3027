"""`bisect` beside the same search in the first release."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tools.bench.timing import BIN, Row, alternately, timed, variables

ROOT = Path(__file__).parents[2]
BASELINE = "b2ac64b"


def tensorflow_search(folder: Path) -> Iterator[Row]:
    """Both are given the first release's matrix and case, which have no simulator."""
    baseline = _install_baseline(folder)
    shutil.copy(folder / "source/matrix.toml", folder)
    shutil.copytree(folder / "source/cases", folder / "cases")
    times = _race(folder, baseline, ["grouped_conv"], ["fix", "keras", "2.8.0", "2.9.0"], rounds=3)
    yield Row(
        "Search of TensorFlow, down to keras (s)", times["today"], BASELINE, times[BASELINE], 0.6
    )


def light_search(folder: Path) -> Iterator[Row]:
    baseline = _install_baseline(folder)
    shutil.copy(ROOT / "tests/histories/click-yanked-none-default-wrong/repro.py", folder)
    ends = ["repro.py", "--package", "click", "--good", "7.0", "--bad", "8.2.2"]
    times = _race(folder, baseline, ends, ["regression", "click", "8.2.1", "8.2.2"], rounds=7)
    yield Row("Search of 21 releases of click (s)", times["today"], BASELINE, times[BASELINE], 0.6)


def _install_baseline(folder: Path) -> Path:
    source, environment = folder / "source", folder / "baseline"
    for command in (
        ["git", "clone", "-q", "--no-checkout", ROOT, source],
        ["git", "-C", source, "checkout", "-q", BASELINE],
        [BIN / "uv", "venv", "-q", "--python", sys.executable, environment],
        [BIN / "uv", "pip", "install", "-q", "--compile-bytecode", "--python", environment, source],
    ):
        subprocess.run(command, check=True)
    return environment / "bin/firstbad"


def _race(
    folder: Path, baseline: Path, arguments: list[str], culprit: list[str], rounds: int
) -> dict[str, float]:
    def search(program: Path) -> float:
        for name in ("cache", "results"):
            shutil.rmtree(folder / name, ignore_errors=True)
        seconds, _, out = timed(
            [program, "bisect", *arguments, "--json"], folder, variables(folder)
        )
        changes = json.loads(out)["changes"]
        found = [
            [change[key] for key in ("kind", "package", "before", "after")] for change in changes
        ]
        if found != [culprit]:
            sys.exit(f"{program} answered {found}, so its time does not count")
        return seconds

    search(BIN / "firstbad")  # This downloads the wheels.
    programs = {"today": BIN / "firstbad", BASELINE: baseline}
    return alternately({name: partial(search, path) for name, path in programs.items()}, rounds)
