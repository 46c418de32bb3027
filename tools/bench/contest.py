"""The same cells, set up for firstbad and for nox, and a stopwatch."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent

# Nox is given the exact pins, so it spends nothing on resolving.
NOXFILE = """\
import json, pathlib, subprocess
import nox

PINS = json.loads(pathlib.Path("pins.json").read_text())

@nox.session(python={python!r}, venv_backend="uv", allow_parallel=True)
@nox.parametrize("name", list(PINS))
def cells(session, name):
    session.install("-q", "--no-deps", *PINS[name])
    for case in sorted(pathlib.Path("cases").glob("*.py")):
        try:
            passed = not subprocess.run([session.bin + "/python", case], timeout=120).returncode
        except subprocess.TimeoutExpired:
            passed = False
        with open("verdicts", "a") as verdicts:
            verdicts.write(f"{{name}} {{case.stem}} {{passed}}\\n")
"""


def timed(command: list[str | Path], cwd: Path, env: dict[str, str]) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    with (cwd / "out").open("w+") as out, (cwd / "errors").open("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = status
    if status:
        sys.exit(f"{command} failed:\n{(cwd / 'errors').read_text()[-3000:]}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, megabytes, (cwd / "out").read_text()


class Contest:
    def __init__(self, folder: Path, python: str, **variables: str) -> None:
        self.folder, self.python = folder, python
        self.env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        self.env |= variables | {
            "FIRSTBAD_CACHE_DIR": str(folder / "cache"),
            "UV_CACHE_DIR": str(folder / "wheels"),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        }
        self.verdicts: set[str] = set()

    def warm_up(self) -> None:
        """Download every wheel, and learn the pins, by judging a case that does nothing."""
        (nothing := self.folder / "cases/nothing.py").write_text("")
        _, _, out = timed([BIN / "firstbad", "matrix", "nothing", "--json"], self.folder, self.env)
        nothing.unlink()
        pins = {
            "-".join(cell["pins"].values()): [f"{k}=={v}" for k, v in cell["installed"].items()]
            for cell in json.loads(out)["cells"]
        }
        (self.folder / "pins.json").write_text(json.dumps(pins))
        (self.folder / "noxfile.py").write_text(NOXFILE.format(python=self.python))

    def firstbad(self, *, cold: bool, **variables: str) -> float:
        for name in ("cache", "results") if cold else ():
            shutil.rmtree(self.folder / name, ignore_errors=True)
        seconds, _, _ = timed([BIN / "firstbad", "matrix"], self.folder, self.env | variables)
        _, _, out = timed([BIN / "firstbad", "table", "--json"], self.folder, self.env)
        self.verdicts = {
            f"{'-'.join(cell['pins'].values())} {cell['case']} {cell['verdict'] == 'pass'}"
            for cell in json.loads(out)["cells"]
        }
        return seconds

    def nox(self, *options: str) -> float:
        (self.folder / "verdicts").unlink(missing_ok=True)
        if "-R" not in options:
            shutil.rmtree(self.folder / ".nox", ignore_errors=True)
        seconds, _, _ = timed([BIN / "nox", *options], self.folder, self.env)
        if set((self.folder / "verdicts").read_text().splitlines()) != self.verdicts:
            sys.exit("nox and firstbad disagree on a verdict, so their times cannot be compared")
        return seconds
