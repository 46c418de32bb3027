"""Real processes that end, fail and hang in every way we know."""

import os
import signal
import sys
import textwrap

import pytest

from conftest import is_alive, wait_for
from firstbad.runner.hangs import HangDetector
from firstbad.runner.pool import SupervisorPool
from firstbad.runner.protocol import Job
from firstbad.workloads.signature import of_exception

BUSY = "import time\nwhile time.process_time() < 2.5: pass"


def judge(folder, source, *options, name="script", status=1, **variables):
    folder.write(f"{name}.py", source)
    return folder.json("run", f"{name}.py", *options, status=status, **variables)


@pytest.mark.parametrize(
    ("source", "verdict", "signature"),
    [
        ("assert 1 == 2, 'off by one'", "wrong", "AssertionError: off by one"),
        ("class Odd(AssertionError): pass\nraise Odd", "wrong", "Odd"),
        ("import ctypes; ctypes.string_at(0)", "crash", "SIGSEGV"),
        ("import os; os.abort()", "crash", "SIGABRT"),
        (
            "import sys; print('AssertionError', file=sys.stderr); sys.exit(3)",
            "crash",
            "exit status 3",
        ),
        ("import atexit; atexit.register(print, 'bye'); {}['k']", "crash", "KeyError: 'k'"),
        ("try: assert False\nexcept AssertionError: int('x')", "crash", "ValueError: invalid"),
        ("input()", "crash", "EOFError"),
        ("def broken(:", "crash", "SyntaxError"),
        ("print('no such API'); raise SystemExit(125)", "not-run", ""),
    ],
)
@pytest.mark.smoke
def test_how_it_ends_gives_the_verdict(folder, source, verdict, signature):
    cell = judge(folder, source)
    assert (cell["verdict"], cell["signature"][: len(signature) or None]) == (verdict, signature)


@pytest.mark.parametrize(
    "source",
    [
        "import signal as s, time\nfor n in 1, 2, 10, 15: s.signal(n, s.SIG_IGN)\ntime.sleep(9)",
        "import ctypes\nwhile True: ctypes.PyDLL(None).sleep(99)",
        "import time\nwhile True: print('GPU timeout'); time.sleep(0.2)",
        "import threading; threading.Thread(target=threading.Event().wait).start()",
    ],
    ids=["ignores signals", "native code", "keeps logging", "at exit"],
)
@pytest.mark.smoke
def test_a_hang_is_caught_by_lack_of_work(folder, source):
    cell = judge(folder, source, "--stall", 1)
    assert (cell["verdict"], cell["ended_by"]) == ("hang", "stall")
    assert "most recent call first" in cell["stacks"]
    assert ("did not exit" in cell["reason"]) == ("threading" in source)


def test_a_busy_hang_is_caught_at_the_timeout(folder):
    cell = judge(folder, "def spin():\n    while True: pass\nspin()", "--stall", 1, "--timeout", 2)
    assert (cell["verdict"], cell["ended_by"]) == ("hang", "timeout")
    assert "in spin" in cell["stacks"]


@pytest.mark.parametrize(
    "source", [BUSY, f"import subprocess, sys; subprocess.run([sys.executable, '-c', {BUSY!r}])"]
)
def test_silent_work_is_no_hang(folder, source):
    assert judge(folder, source, "--stall", 1, status=0)["verdict"] == "pass"


def test_a_laptop_that_slept_is_no_hang():
    detector = HangDetector(timeout=120, stall=20)
    detector.advance(8 * 3600, cpu=0)
    assert detector.hang() is None
    for _ in range(100):
        detector.advance(0.2, cpu=0)
    assert detector.hang() == "stall"


def test_compiling_does_not_count_against_the_timeout(folder):
    source = """
        import sys, time
        open("slow.py", "w").close()
        sys.addaudithook(lambda event, _: event == "compile" and time.sleep(4))
        import slow
    """
    assert judge(folder, source, "--timeout", 2, status=0)["duration"] > 2


def test_the_memory_limit_covers_children(folder):
    hog = "import time; data = b'x' * 150_000_000; time.sleep(60)"
    source = f"""
        import subprocess, sys
        for child in [subprocess.Popen([sys.executable, "-c", {hog!r}]) for _ in "ab"]:
            child.wait()
    """
    cell = judge(folder, source, "--memory", "250MB")
    assert (cell["verdict"], cell["signature"]) == ("crash", "memory limit")
    assert cell["peak_memory"] > 250e6


def test_the_log_keeps_its_head_and_tail(folder):
    log = judge(folder, "print('first'); print('noise\\n' * 10**6); print('last')", status=0)["log"]
    assert log.startswith("first") and log.endswith("last\n") and "left out" in log
    assert len(log) < 17_000


def test_a_case_is_isolated(folder):
    folder.write("mine/leak.py", "")
    source = """
        import importlib.util, multiprocessing, os, random, subprocess, sys
        def square(n): return n * n
        if __name__ == "__main__":
            if not __debug__: sys.exit("asserts are off")
            assert random.Random and not importlib.util.find_spec("leak")
            assert not any(map(importlib.util.find_spec, ["firstbad", "launcher"]))
            assert "PYTHONHASHSEED" not in os.environ
            subprocess.run([sys.executable, "-c", "from random import Random"], check=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(square, [3]) == [9]
            open("litter", "w").close()
    """
    variables = {"PYTHONPATH": "mine", "PYTHONOPTIMIZE": "1", "PYTHONHASHSEED": "0"}
    assert judge(folder, source, name="random", status=0, **variables)["verdict"] == "pass"
    assert not (folder.path / "litter").exists()


def detaching(pids, then):
    """A script that leaves a grandchild with a session of its own and no parent."""
    return textwrap.dedent(f"""
        import os, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        me = os.getpid()
        if not os.fork():
            os.setsid()
            if not os.fork():
                open({str(pids)!r} + "~", "w").write(f"{{me}} {{os.getpid()}}")
                os.rename({str(pids)!r} + "~", {str(pids)!r})
                time.sleep(300)
            os._exit(0)
        while not os.path.exists({str(pids)!r}): time.sleep(0.01)
        {then}
    """)


@pytest.mark.parametrize(("then", "status"), [("pass", 0), ("time.sleep(300)", 1)])
def test_no_process_survives_a_case(folder, tmp_path, then, status):
    judge(folder, detaching(tmp_path / "pids", then), "--stall", 1, status=status)
    assert not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_survives_firstbad(folder, index, tmp_path, number):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("stuck", detaching(tmp_path / "pids", "time.sleep(300)"), stall=100)
    process = folder.start("matrix")
    wait_for((tmp_path / "pids").exists)
    process.send_signal(number)
    _, errors = process.communicate()
    assert process.returncode == (-number if number == signal.SIGKILL else 130), errors
    wait_for(lambda: not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
    assert folder.records() == [] and "Traceback" not in errors


def test_strays_are_found_where_orphans_cannot_be_adopted(tmp_path):
    """macOS's way, run here."""
    supervisors = SupervisorPool("from firstbad.runner.supervisor import serve; serve(adopt=False)")
    command = [sys.executable, "-c", detaching(tmp_path / "pids", "pass")]
    try:
        assert supervisors.run(Job(command, str(tmp_path), dict(os.environ), 60)).status == 0
        assert not any(is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split())
    finally:
        supervisors.close()


@pytest.mark.parametrize(
    "messages",
    [
        ["no file '/Users/ann/My Data/a.txt'", "no file '~/b.txt'", "no file '<env>/lib/c.py'"],
        ["from 'x' (/opt/a/x.py)", "from 'x' (<env>/lib/python3.9/x.py)"],
        ["<Thing at 0x7f3a2b1c>", "<Thing at 0x104abcdef0>"],
        ["at 2024-01-02 03:04:05.678 after 1.5s", "at 2025-11-12T13:14:15Z after 20 ms"],
        ["process 123 failed in kernel.cc:88", "process 99999 failed in kernel.cc:102"],
        [
            "No groups.\n\t[[node a]]",
            'Graph error:\n\nat:\n    File "x", line 1\nNo groups.\n\t[[b]]',
        ],
    ],
)
def test_a_signature_is_the_same_across_machines_and_versions(messages):
    assert len({of_exception("Error", message) for message in messages}) == 1


def test_a_signature_keeps_what_tells_failures_apart():
    assert of_exception("E", "expected 1, got 512 in a/b") == "E: expected 1, got 512 in a/b"
    assert of_exception("E", "bad [Op:x_12]", [r"\[Op:\w+\]"]) == "E: bad"
