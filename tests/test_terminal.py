"""What a person sees: the short table, the status line, the answer of `bisect`, and --help."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from conftest import ROOT, Folder
from fakes import NO_INSTALL, PASS, World, error
from firstbad.bisection.bounds import AtVersion
from firstbad.bisection.safe_range import safe_range
from firstbad.cli.arguments import COMMANDS, parse
from firstbad.cli.help import HELP
from firstbad.config.project import Project
from firstbad.model.machine import Machine
from firstbad.report.answers import bisection_text
from firstbad.report.brief import brief_markdown, brief_text
from firstbad.results.cells import Record
from firstbad.results.facts import Change, HostLinks, Link
from firstbad.results.findings import load_findings
from firstbad.results.store import Store

LINUX = Machine(platform="linux-x86_64", os="Debian 12", chip="x86")
MAC = Machine(platform="macos-arm64", os="macOS 14.1", chip="Apple M1", gpu="Apple M1")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*3\d")
FIRSTBAD = [sys.executable, "-P", "-m", "firstbad"]


def let_ctrl_c_work():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background inherits it ignored.


class Terminal:
    """A command on a real pseudo-terminal."""

    def __init__(self, folder, *command, columns=100, stdout=None, **variables):
        self.columns, self.raw = columns, b""
        self.fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        unset = ("COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR")
        inherited = {name: v for name, v in folder.variables.items() if name not in unset}
        self.process = subprocess.Popen(
            command,
            cwd=folder.path,
            env=inherited | {"TERM": "xterm"} | variables,
            stdin=child,
            stdout=stdout or child,
            stderr=child,
            start_new_session=True,
            preexec_fn=let_ctrl_c_work,
        )
        os.close(child)

    def read_until(self, text):
        with contextlib.suppress(OSError):
            while text.encode() not in self.raw and (data := os.read(self.fd, 65536)):
                self.raw += data
        assert text in self.raw.decode(errors="replace")

    def finish(self, status=0):
        with contextlib.suppress(OSError):  # Linux reports the end as an error.
            while data := os.read(self.fd, 65536):
                self.raw += data
        os.close(self.fd)
        assert self.process.wait() == status, self.raw.decode()
        return self

    @property
    def screen(self):
        """The lines that are left, once those that were erased are gone."""
        lines, row = [""], 0
        for token in re.findall(r"\x1b\[[\d;?]*\w|\n|[^\x1b\r\n]+", self.raw.decode()):
            if token == "\n":
                row += 1
                lines += [""] * (row == len(lines))
            elif token == "\x1b[1A":
                row -= 1
            elif token == "\x1b[2K":
                lines[row] = ""
            elif not token.startswith("\x1b"):
                lines[row] += token
        return "\n".join(lines).strip("\n").split("\n")


def save(folder, case, verdict, machine=LINUX, **fields):
    revision = next(c.revision for c in Project(folder.path).cases() if c.name == case)
    place = {"platform": machine.platform, "machine": machine, "python": "3.11.1"}
    record = Record(case=case, verdict=verdict, revision=revision, date="2024", **place, **fields)
    Store(folder.path / "results").save(record.model_copy(update={"runs": 2}))


def short(folder, render=brief_text):
    return render(load_findings(Project(folder.path), pytest.fail))


def words_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def device(folder):
    """A library with a GPU plugin, and a case for each kind of evidence."""
    plugin = "[packages.plug]\ngpu = true"
    versions = ["1.0", "2.0", "3.0", "4.0"]
    folder.matrix(plugin, 'target = "macos-arm64"', lib=versions, plug=["none", "1.0"])
    histories = {  # without the plugin, and on the simulator; a letter for each error
        "gpu_only": ("...", ".ab"),
        "shared": (".aa", ".aa"),
        "cpu_only": ("a..", "..."),
        "always": ("...", "aaa"),
        "sound": ("...", ""),
        "probe": (".aa", ""),
    }
    for case, on_each in histories.items():
        folder.case(case, "", **({"diagnostic_of": "shared"} if case == "probe" else {}))
        for plug, history in zip(["none", "1.0"], on_each, strict=True):
            fields = {"stand_in": True, "installed_as": {"lib": "cpu"}}
            if plug != "none":
                fields |= {"evidence": "simulated", "simulator": "a toy GPU"}
            for lib, letter in zip(versions, history, strict=False):
                verdict, pins = "pass" if letter == "." else "crash", {"lib": lib, "plug": plug}
                save(folder, case, verdict, pins=pins, signature=letter.strip("."), **fields)
    said = '{verdict="wrong", pins={lib="%s", plug="1.0"}, source="a forum", basis="%s"}'
    reports = f"{said % ('1.0', 'reported')}, {said % ('3.0', 'read')}"
    folder.write("cases/told.py", f"# /// script\n# tool.firstbad.reports = [{reports}]\n# ///\n")
    pins = {"lib": "4.0", "plug": "1.0"}
    save(folder, "sound", "no-load", pins=pins, evidence="static", simulator="a toy GPU")
    link = Link(pins=pins, loads=False, missing="_symbol")
    Store(folder.path / "results").save(HostLinks(platform="macos-arm64", links=[link]))
    return folder


def test_the_changes_on_the_device_come_first_and_each_is_said_once(device):
    assert short(device).splitlines()[:7] == [
        "Changes on a toy GPU (not measured on the real device)",
        "  gpu_only: crash began in lib 2.0",
        "  shared: crash began in lib 2.0 (CPU too)",
        "",
        "Changes on the CPU control, without plug (linux-x86_64, x86, Python 3.11)",
        "  cpu_only: crash fixed in lib 2.0",
        "",
    ]


def test_every_mark_gives_its_evidence(device):
    text = short(device)
    assert {
        "lib 1.0 2.0 3.0",
        "gpu_only crash ran sim sim",
        "told wrong rep . src",
        "Does not load (read from the wheels): lib 4.0 with plug 1.0",
        "Every column has crash (failed on a toy GPU): always",
        "No known fault: sound",
        "Nothing here was measured on the real device; cpu stands in for lib.",
    } <= set(words_of(text))
    assert not re.search("pass|none|probe", text.replace("not a pass", ""))


def test_a_real_measurement_overrules_the_rest(device):
    save(device, "gpu_only", "pass", MAC, pins={"lib": "2.0", "plug": "1.0"})
    save(device, "gpu_only", "hang", MAC, pins={"lib": "3.0", "plug": "1.0"})
    save(device, "told", "pass", MAC, pins={"lib": "1.0", "plug": "1.0"})
    lines = words_of(short(device))
    assert lines[:2] == [
        "Changes measured on macos-arm64, Apple M1, Python 3.11",
        "gpu_only: hang began in lib 3.0",
    ]
    assert {"gpu_only hang ran pass FAIL", "told wrong pass . src"} <= set(lines)


def test_markdown_is_short_only_on_request(device):
    brief = device.run("table", "--brief", "--format", "markdown").stdout
    assert brief == short(device, brief_markdown) + "\n"
    assert "| lib<br>plug |  | 1.0<br>1.0 | 2.0<br>1.0 | 3.0<br>1.0 |" in brief
    assert "| told | wrong | rep | . | src |" in brief
    assert "probe" in device.run("table", "--format", "markdown").stdout
    whole = device.run("table", "--all").stdout
    assert "probe" in whole and "without plug" in whole and "none" not in whole
    assert "CSV and JSON" in device.run("table", "--brief", "--json", status=2).stderr


def test_a_long_table_of_any_packages_keeps_only_what_varies(folder):
    folder.matrix(lib=["1.0"], other=["1.0"])
    for case in ("varies", "sound"):
        folder.case(case, "")
    for lib in range(1, 31):
        for other in (1, 2):
            pins = {"lib": f"{lib}.0", "other": f"{other}.0"}
            save(folder, "varies", "hang" if lib > 9 and other == 2 else "pass", pins=pins)
            save(folder, "sound", "pass", pins=pins)
    lines = words_of(short(folder))
    assert "varies: hang began in lib 10.0, only with other 2.0" in lines
    assert "Always pass: sound" in lines
    start = lines.index("lib other varies")
    assert lines[start + 1 : start + 5] == [
        "1.0 to 9.0 1.0 to 2.0 pass",
        "10.0 to 30.0 1.0 pass",
        "10.0 to 30.0 2.0 hang",
        "",
    ]


def test_a_small_table_is_shown_whole(folder):
    folder.matrix(lib=["1.0", "2.0"])
    folder.case("sound", "")
    for lib in ("1.0", "2.0"):
        save(folder, "sound", "pass", pins={"lib": lib})
    text = folder.run("table").stdout
    assert text == folder.run("table", "--all").stdout and "2.0 pass" in words_of(text)


@pytest.mark.parametrize(("columns", "most_lines"), [(100, 50), (80, 70)])
def test_the_committed_results_fit_the_terminal(folder, columns, most_lines):
    terminal = Terminal(Folder(ROOT, folder.variables), *FIRSTBAD, "table", columns=columns)
    screen = terminal.finish().screen
    assert max(map(len, screen)) <= columns and len(screen) <= most_lines
    assert COLOUR.search(terminal.raw.decode())


def test_no_color_and_a_pipe_get_no_escape_codes_and_a_pipe_no_line_breaks(device):
    terminal = Terminal(device, *FIRSTBAD, "table", columns=50, NO_COLOR="1").finish()
    assert b"\x1b" not in terminal.raw and max(map(len, terminal.screen)) <= 50
    piped = device.run("table", FORCE_COLOR="1").stdout
    assert "\x1b" not in piped and re.search("^sim: .*nothing known", piped, re.MULTILINE)


@pytest.fixture
def broken(folder, index):
    index.add_series("lib", 4, lambda n: f"def work(): assert {n} < 3, '[red]the bug'")
    folder.write("repro.py", "import lib; lib.work()")
    return folder


BISECT = ["bisect", "repro.py", "--package", "lib", "--good", "1", "--bad", "4"]


def test_the_status_line_comes_first_and_is_gone_with_the_answer(broken):
    terminal = Terminal(broken, *FIRSTBAD, *BISECT, columns=60).finish()
    raw, screen = terminal.raw.decode(), terminal.screen
    assert raw.index("looking up releases") < raw.index("start")
    assert not [line for line in screen if re.match(r"[|/\\-] \d:\d\d ", line)]
    assert "[red]the bug" in screen[0] and screen[-1] == "To avoid it, require lib<3.0"


@pytest.mark.parametrize("through_nox", [False, True])
def test_ctrl_c_erases_the_status_line(broken, through_nox):
    # Nox runs in the repository, whose matrix would apply to a script that names no package.
    arguments = [broken.write("slow.py", "while True: pass"), "--with", "lib"]
    command = [*FIRSTBAD, "run", *arguments]
    if through_nox:
        nox = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py"]
        command = [*nox, "-s", "run", "--", *arguments]
    terminal = Terminal(broken, *command, columns=50)
    terminal.read_until("installing packages and running")
    os.write(terminal.fd, b"\x03")
    terminal.finish(130)
    assert "firstbad: interrupted; run the same command to continue" in terminal.screen
    assert "installing packages" not in "".join(terminal.screen)
    assert terminal.raw.rindex(b"\x1b[?25h") > terminal.raw.rindex(b"\x1b[?25l")  # the cursor


def test_a_redirected_answer_stays_plain_beside_a_status_line(broken, tmp_path):
    broken.matrix(lib=["1.0", "4.0"])
    broken.case("use", "import lib; lib.work()")
    with open(tmp_path / "out", "w") as out:
        terminal = Terminal(broken, *FIRSTBAD, "matrix", stdout=out, NO_COLOR="1").finish()
    assert b"installing and testing: " in terminal.raw
    assert not COLOUR.search(terminal.raw.decode())
    text = (tmp_path / "out").read_text()
    assert "\x1b" not in text and "regression in lib 1.0 -> 4.0" in text


def test_the_answer_is_printed_once_and_markdown_on_request(broken):
    done = broken.run(*BISECT)
    assert done.stdout.count("broke") == 1 and "```" not in done.stdout
    assert done.stdout.endswith("\nTo avoid it, require lib<3.0\n") and "\x1b" not in done.stderr
    answer = broken.json(*BISECT)
    assert answer["changes"][0]["bound"] == "lib<3.0"
    assert broken.run(*BISECT, "--markdown").stdout == answer["markdown"] + "\n"


def test_ends_are_called_by_the_names_given(broken):
    for name, version in [("old.txt", 1), ("same.txt", 1), ("new.txt", 4)]:
        broken.write(name, f"lib=={version}.0")
    done = broken.run("bisect", "repro.py", "--good", "old.txt", "--bad", "new.txt")
    assert "old.txt: pass" in done.stderr and "old.txt and new.txt differ in 1" in done.stderr
    assert not re.search("(good|bad) end", done.stdout + done.stderr)
    ends = ["--good", "old.txt", "--bad", "same.txt"]
    assert "old.txt and same.txt both pass" in broken.run(*BISECT[:2], *ends, status=1).stdout
    ends = ["--with", "lib", "--good", "2020-01-01", "--bad", "2020-01-02"]
    text = broken.run(*BISECT[:2], *ends, status=1).stdout
    assert "an install on 2020-01-01 and an install on 2020-01-02 both pass" in text


def search(history, good, bad):
    """A letter a release: good, Bad, other failure, or x for one that cannot be installed."""
    runs = {"g": PASS, "B": error("the bug"), "o": error("gone", in_import=True), "x": NO_INSTALL}
    world = World({"lib": len(history)}, lambda pins: runs[history[pins["lib"] - 1]])
    return world.bisect("lib", good and AtVersion(f"{good}.0"), AtVersion(f"{bad}.0"))


@pytest.mark.parametrize(
    ("history", "good", "bad", "last_line"),
    [
        ("ggBB", 1, 4, "To avoid it, require lib<3.0"),
        ("ggxoBB", 1, 6, "To avoid it, require lib<3.0"),
        ("BBxg", 4, 1, "To get the fix, require lib>=4.0"),
        ("ggggoggBB", 1, 9, "To avoid it, require lib<8.0,!=5.0"),
        ("ggBxgg", None, 3, "To avoid it, require lib!=3.0,!=4.0"),
        ("gBBBBBg", None, 3, "To avoid it, require lib<2.0 or lib>=7.0"),
    ],
)
def test_the_last_line_is_the_bound(history, good, bad, last_line):
    assert bisection_text(search(history, good, bad)).splitlines()[-1] == last_line


def test_the_last_line_names_what_else_the_remedy_took():
    answer = search("ggBB", 1, 4)
    answer.changes[0].avoid.append("dep==1.0")
    assert bisection_text(answer).endswith("To avoid it, install dep==1.0, and require lib<3.0")


@given(st.text("gxo", max_size=6), st.text("Bxo", max_size=6), st.text("gxo", max_size=6))
def test_a_bound_admits_a_pass_and_no_bad_or_doubtful_release(before, during, after):
    history = f"g{before}B{during}{after}"
    answer = search(history, None, len(before) + 2)
    bad = [f"{n}.0" for n, letter in enumerate(history, start=1) if letter == "B"]
    bad += [version for change in answer.changes for version in change.untested]
    for change in answer.changes:
        allowed = Requirement(change.bound).specifier
        assert list(allowed.filter(bad)) == []
        assert change.passing["lib"] in allowed


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("8.1.8", "8.2.0", "<8.2"),
        ("8.2.0rc1", "8.2.0", "<=8.2.0rc1"),
        ("8.2.0", "8.2.1", "<8.2.1"),
        ("8.2", "8.2+cpu", "<=8.2,!=8.2+cpu"),
        ("8.2+cpu", "8.2+gpu", "<=8.2,!=8.2+gpu"),
    ],
)
def test_a_bound_is_written_as_people_write_it(before, after, expected):
    change = Change.model_construct(kind="regression", before=before, after=after, untested=[])
    assert safe_range(change, [change], ["8.0.0", "9.0.0"]) == expected


@pytest.mark.parametrize(("later_line", "has_note"), [(1, False), (2, True)])
def test_a_reworded_error_is_no_hint_of_a_second_change(later_line, has_note):
    def behaviour(pins):
        failure = error(f"lib {pins['lib']}.0 cannot", later_line if pins["lib"] == 5 else 1)
        failure.message = f"details, as release {pins['lib']} words them"
        return failure if pins["lib"] > 2 else PASS

    (change,) = World({"lib": 5}, behaviour).bisect("lib", AtVersion("1"), AtVersion("5")).changes
    assert ("--match exact" in str(change.notes)) == has_note


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_parse_and_no_jargon(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    text = capsys.readouterr().out
    assert f"\n  firstbad {command}" in text and not re.search(r"\bax[ie]s\b", text)
    assert command not in ("run", "bisect") or "matrix" not in text
    for typed in HELP[command].examples:
        assert parse([command, *typed.partition(" > ")[0].split()]).command == command


def test_help_imports_nothing_slow(folder):
    imported = folder.run("bisect", "--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "argparse" in imported and not re.search(r"\| +(rich|pydantic|pandas)\b", imported)
