"""A fault of the index, the cache or the machine is never a verdict, and is never cached."""

import os
import resource
import subprocess
import sys

import pytest

from conftest import verdicts
from firstbad.runner.hangs import HangDetector
from loopback import wheel_files, zipped


@pytest.fixture
def project(folder, index):
    """It passes only with the newest release of everything."""
    index.add("lib", "1.0", requires=["mid"])
    index.add("mid", "1.0")
    index.add("mid", "2.0", "import dep", requires=["dep"])
    index.add("dep", "1.0")
    index.add("dep", "2.0")
    folder.matrix(lib=["1.0"])
    folder.case("use", "import mid; assert mid.dep.VERSION == '2.0'")
    return folder


def passes(folder, *options, **variables):
    return list(verdicts(folder.json("matrix", *options, **variables)).values()) == ["pass"]


@pytest.mark.parametrize(
    ("path", "times"),
    [("dep-2.0", 1), ("dep-2.0", 99), ("simple/dep", 1), ("simple/dep", 99), ("/", 99)],
)
def test_a_login_page_in_place_of_the_index_is_exit_3(project, index, path, times):
    index.login_pages[path] = times
    assert "check the network" in project.run("matrix", status=3).stderr
    assert project.records() == []
    index.login_pages.clear()
    assert passes(project)


def test_a_login_page_in_place_of_source_code_is_exit_3(folder, index):
    index.add_source("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("use", "import lib")
    index.login_pages["tar.gz"] = 99
    folder.run("matrix", status=3)
    index.login_pages.clear()
    assert passes(folder)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


DAMAGE = {
    "a module is missing": ("wheels/**/dep/__init__.py", os.unlink),
    "a module is cut short": ("wheels/**/dep/__init__.py", cut_short),
    "metadata is missing": ("wheels/**/dep-2.0.dist-info/METADATA", os.unlink),
    "the list of files is missing": ("wheels/**/dep-2.0.dist-info/RECORD", os.unlink),
    "bytecode is cut short": ("bytecode/**/*.zip", cut_short),
    "a resolution is empty": ("resolutions/*", lambda path: path.write_text("{}")),
    "a list of releases is empty": ("releases/*/*", lambda path: path.write_text("[]")),
}


@pytest.mark.parametrize(("pattern", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_repaired(project, pattern, damage):
    assert passes(project)
    victims = list(project.cache.glob(pattern))
    assert victims
    for path in victims:
        damage(path)
    project.case("use", "import mid; assert mid.dep.VERSION == '2.0'  # a new text")
    assert passes(project)


def test_a_damaged_verdict_is_not_believed(project):
    assert passes(project)
    for path in project.cache.glob("verdicts/*"):
        path.write_text(path.read_text().replace('"pass"', '"hang"'))
    assert passes(project)


def test_the_users_damaged_cache_is_worked_around_and_left_alone(project, tmp_path):
    mine = {"UV_CACHE_DIR": str(tmp_path / "uv")}
    assert passes(project, **mine)
    (module,) = (tmp_path / "uv").glob("archive*/*/dep/__init__.py")
    module.write_text("spoiled")
    done = project.run("matrix", "--rerun", "--json", **mine)
    assert '"verdict": "pass"' in done.stdout and "uv cache clean dep" in done.stderr
    assert module.read_text() == "spoiled"


def test_a_wheel_that_was_built_with_a_wrong_list_of_files_is_fetched_once_more(folder, index):
    files = wheel_files("lib", "1.0", "") | {"lib/__init__.py": "# changed after the listing"}
    index.add_file("lib", "lib-1.0-py3-none-any.whl", zipped(files))
    folder.matrix(lib=["1.0"])
    folder.case("use", "import lib")
    assert passes(folder)
    index.files.clear()
    folder.case("use", "import lib  # again")
    assert passes(folder)


def test_wheels_that_hold_the_same_file_are_not_taken_for_damaged(folder, index):
    for name in ("lib", "fork"):
        files = wheel_files(name, "1.0", "") | {"common.py": name}
        files[f"{name}-1.0.dist-info/RECORD"] += f"common.py,,{len(name)}\n"
        index.add_file(name, f"{name}-1.0-py3-none-any.whl", zipped(files))
    folder.write("script.py", "pass")
    folder.run("run", "script.py", "--with", "lib", "--with", "fork")
    assert not (folder.cache / "flaws").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_full_disk_is_not_a_crash(folder, tmp_path):
    (target := tmp_path / "output").symlink_to("/dev/full")
    folder.write("script.py", f"open({str(target)!r}, 'wb', 0).write(b'x')")
    assert "was full" in folder.run("run", "script.py", status=3).stderr
    target.unlink()
    folder.run("run", "script.py")


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce the limit")
def test_a_low_ulimit_is_not_a_crash(folder):
    folder.write("script.py", "bytes(9 * 2**30)")
    limited = subprocess.run(
        [sys.executable, "-m", "firstbad", "run", "script.py"],
        cwd=folder.path,
        env=folder.variables,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30,) * 2),
    )
    assert limited.returncode == 3 and b"ulimit -v" in limited.stderr
    folder.write("script.py", "raise MemoryError")
    assert folder.json("run", "script.py", status=1)["verdict"] == "crash"


@pytest.mark.skipif(sys.platform != "linux", reason="it pins processes to a core")
def test_a_core_shared_with_other_programs_is_not_a_hang(folder):
    pin = f"import os, time; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    hogs = [subprocess.Popen([sys.executable, "-c", pin + "while True: pass"]) for _ in range(2)]
    try:
        folder.write("script.py", pin + "while time.process_time() < 1.5: pass")
        assert folder.json("run", "script.py", "--timeout", 2.5)["verdict"] == "pass"
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def test_threads_that_only_wait_for_each_other_still_time_out():
    detector = HangDetector(timeout=2, stall=None)
    for tick in range(1, 12):
        detector.advance(0.2, cpu=0.2 * tick, waited=1.4)
    assert detector.hang() == "timeout"
