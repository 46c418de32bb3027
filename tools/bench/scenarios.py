"""Each scenario yields: the work, firstbad's figure, what it is held against, that, the goal."""

import json
import os
import shutil
import statistics
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from firstbad.config.project import Project
from firstbad.model.machine import Machine
from firstbad.results.cells import Record
from firstbad.results.store import Store
from firstbad.testing.context import Context
from tests.loopback import LoopbackIndex
from tools.bench.contest import BIN, Contest, timed

Rows = Iterator[tuple[str, float, str, float, float | None]]

TENSORFLOW = """\
python = "3.9"
[axes]
tensorflow-cpu = ["2.9.0", "2.10.0", "2.11.0"]
tensorflow-probability = ["0.16.0", "0.17.0"]
"""


def tensorflow(folder: Path) -> Rows:
    (folder / "cases").mkdir()
    for name in ("custom_loss", "grouped_conv", "tfp_keras_optimizer"):
        shutil.copy(Project().case_paths[name], folder / "cases")
    (folder / "matrix.toml").write_text(TENSORFLOW)
    with Context(print) as context:
        contest = Contest(folder, str(context.pythons.require("3.9").path))
    contest.warm_up()
    cold = contest.firstbad(cold=True)
    again = contest.firstbad(cold=False, UV_OFFLINE="1")
    yield "Cold matrix (s)", cold, "nox", contest.nox(), 0.55
    yield "Cold matrix (s)", cold, "nox -j 2", (parallel := contest.nox("-j", "2")), 0.9
    yield "The same again, offline (s)", again, "nox -R -j 2", contest.nox("-R", "-j", "2"), 0.05
    check = 'load-check = "import tensorflow, tensorflow_probability"\n'
    (folder / "matrix.toml").write_text(check + TENSORFLOW)
    checked = contest.firstbad(cold=True)
    yield "Cold matrix with a load check (s)", checked, "nox -j 2, with none", parallel, None


def _planted(folder: Path, index: LoopbackIndex, releases: int, last_case: str) -> Contest:
    versions = json.dumps([f"{n}.0" for n in range(1, releases + 1)])
    index.add_series("lib", releases)
    (folder / "matrix.toml").write_text(f"[axes]\nlib = {versions}\n")
    (folder / "cases").mkdir()
    for name, source in zip("abcd", ["", "", "", last_case], strict=True):
        (folder / f"cases/{name}.py").write_text(f"import lib\n{source}")
    contest = Contest(folder, os.path.realpath(sys.executable), UV_DEFAULT_INDEX=index.url)
    contest.warm_up()
    return contest


def deadlocks(folder: Path) -> Rows:
    deadlock = "import threading\nif lib.VERSION in ('2.0', '4.0'): threading.Event().wait()"
    with closing(LoopbackIndex()) as index:
        contest = _planted(folder, index, 5, deadlock)
        ours = contest.firstbad(cold=True)
        yield "20 quick cells, 2 deadlock (s)", ours, "nox -j 2", contest.nox("-j", "2"), 0.3


def tiny(folder: Path) -> Rows:
    with closing(LoopbackIndex()) as index:
        contest = _planted(folder, index, 100, "assert float(lib.VERSION) < 50")
        ours = contest.firstbad(cold=True)
        yield "100 tiny environments, 4 cases (s)", ours, "nox -j 2", contest.nox("-j", "2"), 0.5


def start_up(folder: Path) -> Rows:
    env = Contest(folder, sys.executable).env

    def median(program: str) -> float:
        return statistics.median(
            timed([BIN / program, "--help"], folder, env)[0] for _ in range(15)
        )

    yield "--help (ms)", median("firstbad") * 1000, "nox --help", median("nox") * 1000, 1


def scale(folder: Path) -> Rows:
    """Made-up records, with as many pins and as much log as a real TensorFlow cell."""
    figures = {}
    for count in (5_000, 50_000):
        project = folder / str(count)
        _make_up(Store(project / "results"), count)
        for command in (["table"], ["publish", "site"]):
            figures[command[0], count] = timed(
                [BIN / "firstbad", *command], project, dict(os.environ)
            )
    for name in ("table", "publish"):
        (small, _, _), (large, megabytes, _) = figures[name, 5_000], figures[name, 50_000]
        yield f"{name}, 50,000 cells (s)", large, "5,000 cells", small, 12
        yield f"{name}, 50,000 cells (MB)", megabytes, "the limit", 500, 1


def _make_up(store: Store, count: int) -> None:
    machine = Machine(platform="linux-x86_64", os="made up", chip="made up")
    installed = {f"dependency-{n}": f"1.{n}.0" for n in range(45)}
    for n in range(count):
        case, c, b, a = n % 20, n // 20 % 5, n // 100 % 10, n // 1000
        fails = a > case / 5 and b > case % 7
        record = Record(
            case=f"case_{case}",
            pins={"a": f"{a}.0", "b": f"{b}.0", "c": f"{c}.0"},
            platform=machine.platform,
            verdict="crash" if fails else "pass",
            signature="SIGSEGV" * fails,
            revision="0",
            python="3.9.18",
            machine=machine,
            date="2020-01-01T00:00:00Z",
            installed=installed,
            log="a line of the log\n" * (200 if fails else 10),
        )
        store.save(record)
