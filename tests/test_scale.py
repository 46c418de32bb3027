"""Fewer runs, many machines, a shared cache, and kills."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter

import distributed
import pytest

from conftest import Folder, changes, verdicts, wait_for
from firstbad.envs.cache import disk_usage


def versions(count):
    return [f"{n}.0" for n in range(1, count + 1)]


def logging_to(path, then="pass"):
    return (
        f"import lib, time; print(lib.VERSION, __file__[-9], file=open({str(path)!r}, 'a')); {then}"
    )


def test_adaptive_gets_every_cell_right_with_a_tenth_of_the_runs(folder, index):
    sizes = {"a": 20, "b": 10, "c": 5}
    for name, count in sizes.items():
        index.add_series(name, count, lambda n: f"N = {n}")
    folder.matrix(**{name: versions(count) for name, count in sizes.items()})
    folder.case("use", "import a, b, c; assert a.N < 14 or b.N < 7 or c.N > 2")
    table = folder.json("matrix", "--adaptive")
    assert len(table["cells"]) == 1000
    for (_, a, b, c), verdict in verdicts(table).items():
        assert (verdict == "wrong") == (float(a) >= 14 and float(b) >= 7 and float(c) <= 2)
    evidence = Counter(cell["evidence"] for cell in folder.json("table")["cells"])
    print(evidence)
    assert evidence["measured"] <= 100 and evidence["inferred"] == 1000 - evidence["measured"]
    assert sorted(changes(table)) == [
        ("fix", "c", "2.0", "3.0"),
        ("regression", "a", "13.0", "14.0"),
        ("regression", "b", "6.0", "7.0"),
    ]
    assert "(inferred)" in folder.run("table").stdout


def test_shards_are_even_keep_large_wheels_together_and_merge(folder, index, tmp_path):
    index.add_series("lib", 2)
    for version in versions(3):
        index.add("big", version, size=4_000_000)
    folder.matrix(lib=versions(2), big=versions(3))
    folder.case("use", "import big; assert big.VERSION < '3'")
    merged = Folder(tmp_path / "merged", folder.variables)
    for k in (1, 2, 3):
        cells = folder.json("matrix", "--shard", f"{k}/3")["cells"]
        assert [cell["pins"]["big"] for cell in cells] == [f"{k}.0"] * 2
        shutil.copytree(folder.path / "results", merged.path / "results", dirs_exist_ok=True)
        shutil.rmtree(folder.path / "results")
    whole, table = folder.json("matrix"), merged.json("table")
    assert (verdicts(table), table["changes"]) == (verdicts(whole), whole["changes"])


def test_between_pins_down_what_shards_could_not(folder, index):
    index.add_series("lib", 2)
    index.add_series("plug", 2)
    folder.matrix(
        '[packages.plug]\npairing = { "1" = "1", "2" = "2" }', lib=versions(2), plug=["paired"]
    )
    folder.case("use", "import plug; assert plug.VERSION == '1.0'")
    for shard in ("1/2", "2/2"):
        folder.run("matrix", "--shard", shard)
    assert folder.json("table")["changes"][0]["together"]
    assert changes(folder.json("matrix", "--between")) == [("regression", "plug", "1.0", "2.0")]


def test_after_a_kill_at_any_moment_only_cells_in_flight_are_repeated(folder, index, tmp_path):
    index.add_series("lib", 10)
    folder.matrix(lib=versions(10))
    log = tmp_path / "runs"
    log.touch()
    for name in "abc":
        folder.case(name, logging_to(log, "time.sleep(0.05)"))
    rng, kills = random.Random(0), 0
    while len(folder.records()) < 30:
        done = {path: path.read_text() for path in folder.records()}
        before = len(log.read_text())
        process = folder.start("matrix", "-j", 2)
        if kills % 4:
            wait_for(lambda p=process, n=before: len(log.read_text()) > n or p.poll() is not None)
        time.sleep(rng.uniform(0, 0.2 if kills % 4 else 1))
        process.kill()
        process.communicate()
        kills += 1
        assert all(path.read_text() == text for path, text in done.items())
    assert list(verdicts(folder.json("matrix")).values()) == ["pass"] * 30
    assert len(log.read_text().splitlines()) <= 30 + 2 * kills
    folder.run("validate")


def test_two_processes_share_a_cache(folder, index, tmp_path):
    index.add_series("lib", 5)
    folders = [folder, Folder(tmp_path / "other", folder.variables)]
    for each in folders:
        each.matrix(lib=versions(5))
        each.case("use", "import lib; assert lib.VERSION < '4'")
    for process in [each.start("matrix") for each in folders]:
        assert "regression in lib 3.0 -> 4.0" in process.communicate()[0]


def test_the_cache_keeps_to_its_budget_and_can_be_cleared(folder, index):
    index.add_series("lib", 6, lambda n: f"# {'x' * 2_000_000}")
    folder.matrix(lib=versions(6))
    folder.case("use", "import lib")
    assert set(verdicts(folder.json("matrix", FIRSTBAD_CACHE_BUDGET="5MB")).values()) == {"pass"}
    assert disk_usage(folder.cache) <= 5e6
    assert folder.json("cache")["verdicts"] > 0
    assert folder.json("cache", "--clear")["total"] < 50_000


def test_a_users_own_uv_cache_is_never_pruned(folder, index, tmp_path):
    index.add_series("lib", 2, lambda n: f"# {'x' * 2_000_000}")
    folder.matrix(lib=versions(2))
    folder.case("use", "import lib")
    mine = {"UV_CACHE_DIR": str(tmp_path / "uv"), "FIRSTBAD_CACHE_BUDGET": "1MB"}
    folder.run("matrix", **mine)
    folder.run("cache", "--clear", **mine)
    assert disk_usage(tmp_path / "uv") > 4e6


def test_bytecode_is_compiled_once_for_all_environments(folder, index):
    index.add("lib", "1.0")
    index.add_series("plug", 2)
    folder.matrix(lib=["1.0"], plug=versions(2))
    folder.case(
        "use",
        "import glob, sys; had = glob.glob(sys.path[-2] + '/lib/*/*.pyc'); import lib; assert had",
    )
    first, second = (folder.json("matrix", "--only", f"plug=={v}")["cells"][0] for v in versions(2))
    assert (first["verdict"], second["verdict"]) == ("wrong", "pass")


@pytest.fixture
def dask(tmp_path):
    started = []

    def start(*arguments, **options):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_cluster_loses_and_doubles_no_cell_when_a_worker_dies(folder, index, tmp_path, dask):
    index.add_series("lib", 8)
    folder.matrix("[packages.lib]\ngpu = true", lib=versions(8))
    for name in "ab":
        folder.case(name, """
            import lib, os, time
            os.mkdir(busy := os.environ["DESK"] + "/busy")  # One GPU case at a time on a worker.
            open(os.environ["DESK"] + "/started", "a").write("x")
            time.sleep(0.3)
            os.rmdir(busy)
            assert lib.VERSION < "6"
        """)  # fmt: skip
    address_file = tmp_path / "scheduler.json"
    dask(
        "scheduler",
        "--port",
        "0",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        str(address_file),
    )
    wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
    address = json.loads(address_file.read_text())["address"]
    workers = {}
    for name in ("left", "right"):
        (desk := tmp_path / name).mkdir()
        variables = folder.variables | {
            "DESK": str(desk),
            "FIRSTBAD_CACHE_DIR": str(desk / "cache"),
        }
        options = [
            "--name",
            name,
            "--nthreads",
            "2",
            "--no-nanny",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers[name] = dask("worker", address, *options, cwd=desk, env=variables)
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=90)

    process = folder.start("matrix", "--scheduler", address, "--json")
    wait_for((tmp_path / "left/started").exists)
    workers["left"].kill()
    out, errors = process.communicate()
    assert process.returncode == 0, errors
    table = json.loads(out)
    assert len(table["cells"]) == len(folder.records()) == 16
    assert verdicts(table) == {
        (c, v): "pass" if v < "6" else "wrong" for c in "ab" for v in versions(8)
    }
    assert {"right"} <= {cell["worker"] for cell in table["cells"]} <= {"left", "right"}
