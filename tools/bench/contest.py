"""The same cells, set up for firstbad and for nox."""

import json
import shutil
import sys
from pathlib import Path

from tools.bench.timing import BIN, timed, variables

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


class Contest:
    def __init__(self, folder: Path, python: str, **more: str) -> None:
        self.folder, self.python = folder, python
        self.env = variables(folder) | more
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

    def firstbad(self, *, cold: bool, **more: str) -> float:
        for name in ("cache", "results") if cold else ():
            shutil.rmtree(self.folder / name, ignore_errors=True)
        seconds, _, _ = timed([BIN / "firstbad", "matrix"], self.folder, self.env | more)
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
