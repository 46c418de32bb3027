"""`firstbad matrix` from end to end."""

import json
import shutil

import pytest

from conftest import changes, verdicts

USE = "import lib; lib.work()"


def work(statement):
    return f"def work():\n    {statement}"


@pytest.mark.smoke
def test_planted_faults_are_told_apart_and_listed(folder, index):
    faults = [
        "pass",
        "assert 0, 'off'",
        "__import__('os').abort()",
        "__import__('time').sleep(99)",
        "pass",
    ]
    index.add_series("lib", 5, lambda n: work(faults[n - 1]))
    index.add("lib", "6.0", requires=["nowhere"], day="2021-01-01")
    index.add("lib", "7.0", "raise ImportError('broken')", day="2021-01-02")
    folder.matrix(top='load-check = "import lib"', lib=[f"{n}.0" for n in range(1, 8)])
    folder.case("use", USE, stall=1)
    table = folder.json("matrix")
    assert [*verdicts(table).values()] == [
        "pass",
        "wrong",
        "crash",
        "hang",
        "pass",
        "no-install",
        "no-load",
    ]
    assert [change[0] for change in changes(table)] == ["regression", "changed", "changed", "fix"]

    index.requests = 0
    again = folder.json("matrix")
    assert all(cell["cached"] for cell in again["cells"]) and index.requests == 0
    stored = folder.json("table")
    assert (verdicts(stored), stored["changes"]) == (verdicts(table), table["changes"])
    text = folder.run("matrix").stdout
    assert text.index("regression in lib 1.0 -> 2.0") < text.index("no-load")
    assert not any((folder.cache / "environments").iterdir())


def test_only_what_changed_is_run_again(folder, index):
    index.add_series("lib", 2)
    folder.matrix(lib=["1.0"])
    folder.case("one", "pass")
    folder.case("two", "pass")

    def fresh(*options):
        return [
            (c["case"], c["pins"]["lib"])
            for c in folder.json("matrix", *options)["cells"]
            if not c["cached"]
        ]

    assert len(fresh()) == 2
    folder.case("one", "pass", timeout=50)
    assert fresh() == [("one", "1.0")]
    folder.matrix(lib=["1.0", "2.0"])
    assert fresh() == [("one", "2.0"), ("two", "2.0")]
    assert len(fresh("--rerun")) == 4
    folder.matrix(top='env = { MODE = "new" }', lib=["1.0"])
    assert len(fresh()) == 2
    shutil.rmtree(folder.cache)
    assert len(fresh()) == 2, "results/ is a record, not a cache"


PAIRED = """
    [packages.plug.pairing]
    "1" = "1.0"
    "2" = "2.0"
"""


@pytest.mark.parametrize("band", [False, True])
def test_axes_that_moved_at_once_are_told_apart_if_they_can_be(folder, index, band):
    index.add_series("lib", 2)
    index.add_series("plug", 2)
    check = 'load-check = "import lib, plug; assert lib.VERSION == plug.VERSION"' if band else ""
    folder.matrix(PAIRED, top=check, lib=["1.0", "2.0"], plug=["paired"])
    folder.case("use", "import plug; assert plug.VERSION == '1.0'")
    table = folder.json("matrix")
    assert len(table["cells"]) == 2
    assert changes(table) == [("regression", "lib" if band else "plug", "1.0", "2.0")]
    assert table["changes"][0]["together"] == ({"plug": ["1.0", "2.0"]} if band else {})
    assert folder.json("table")["changes"] == table["changes"]


def test_a_change_that_needs_another_version_says_so(folder, index):
    index.add_series("lib", 2)
    index.add_series("plug", 2)
    folder.matrix(lib=["1.0", "2.0"], plug=["1.0", "2.0"])
    folder.case("use", "import lib, plug; assert '1.0' in (lib.VERSION, plug.VERSION)")
    found = {change["package"]: change["only_with"] for change in folder.json("matrix")["changes"]}
    assert found == {"lib": {"plug": ["2.0"]}, "plug": {"lib": ["2.0"]}}


def test_stand_ins_successors_extras_and_rules(folder, index):
    for name, versions in {
        "mac": "1",
        "next": "23",
        "cpu": "12",
        "gpu": "1",
        "helper": "12",
    }.items():
        for n in versions:
            index.add(name, f"{n}.0", requires=["next"] * (name == "helper"))
    rules = """
        [packages.mac]
        platforms = []
        successors = [{ package = "next", versions = ">=2" }]
        [[packages.mac.stand-ins]]
        package = "cpu"
        platforms = ["linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64"]
        without = ["next"]
        [packages.gpu]
        platforms = []
        [[extra]]
        when = { mac = ">=2" }
        with = ["helper=={mac.series}.*"]
        env = { LEGACY = "1" }
        [[exclude]]
        when = { mac = "1", gpu = "*" }
        reason = "too old for it"
    """
    folder.matrix(rules, mac=["1.0", "2.0", "3.0"], gpu=["none", "1.0"])
    folder.case("use", "import cpu, os; assert ('LEGACY' in os.environ) == (cpu.VERSION == '2.0')")
    plan = folder.run("matrix", "--dry-run").stdout
    assert "too old for it" in plan and "cpu has no release 3.0" in plan and "run 2 tests" in plan
    assert not (folder.path / "results").exists()
    cells = {" ".join(cell["pins"].values()): cell for cell in folder.json("matrix")["cells"]}
    assert {name for name, cell in cells.items() if cell["verdict"] == "pass"} == {
        "1.0 none",
        "2.0 none",
    }
    assert (cells["2.0 1.0"]["verdict"], cells["2.0 1.0"]["evidence"]) == ("not-run", "static")
    assert cells["2.0 none"]["installed"] == {"cpu": "2.0", "helper": "2.0"}
    assert (cells["2.0 none"]["installed_as"], cells["2.0 none"]["stand_in"]) == (
        {"mac": "cpu"},
        True,
    )
    assert "cpu stands in for mac" in folder.run("table").stdout


def test_full_covers_every_final_release_near_its_pair(folder, index):
    index.add_series("lib", 3)
    index.add("lib", "4.0rc1")
    index.add_series("plug", 3)
    folder.matrix(
        '[packages.plug]\nnear = 1\npairing = { "1" = "1.0", "3" = "3.0" }',
        lib=["1.0"],
        plug=["paired"],
    )
    folder.case("use", "pass")
    plan = [
        " ".join(row["pins"].values())
        for row in folder.json("matrix", "--full", "--dry-run")["plan"]
    ]
    assert plan == ["1.0 1.0", "2.0 1.0", "3.0 2.0", "3.0 3.0"]


def test_a_long_case_is_long_only_when_named(folder, index):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("long", "import os; assert 'FIRSTBAD_SHORT' in os.environ", long_timeout=900)
    assert folder.json("matrix", "long")["cells"][0]["verdict"] == "wrong"
    assert folder.json("matrix")["cells"][0]["verdict"] == "pass"
    assert [cell["verdict"] for cell in folder.json("table")["cells"]] == ["wrong"]


def test_a_flaky_cell_shows_its_rate(folder, index, tmp_path):
    index.add_series("lib", 2)
    folder.matrix(lib=["1.0", "2.0"])
    counter = f"f = open({str(tmp_path)!r} + '/' + lib.VERSION, 'a'); f.write('x'); f.flush()"
    folder.case(
        "use", f"import lib; {counter}\nif lib.VERSION == '2.0' and f.tell() % 2: 1 / 0", flaky=True
    )
    assert "crash 3/5" in folder.run("matrix").stdout
    assert len((tmp_path / "1.0").read_text()) > 10, "the passing side of the change is confirmed"


@pytest.mark.parametrize("how", ["-j 1", "gpu"])
def test_cases_do_not_overlap_when_they_must_not(folder, index, tmp_path, how):
    index.add_series("lib", 2)
    folder.matrix("[packages.lib]\ngpu = true" * (how == "gpu"), lib=["1.0", "2.0"])
    for name in "ab":
        folder.case(
            name,
            f"import os, time; p = {str(tmp_path / 'busy')!r}\n"
            "os.mkdir(p); time.sleep(.3); os.rmdir(p)",
        )
    assert set(verdicts(folder.json("matrix", "-j", 1 if how == "-j 1" else 999)).values()) == {
        "pass"
    }


def test_latest_and_fail_on_new_catch_the_next_bad_release(folder, index):
    index.add_series("lib", 2, lambda n: work("pass"))
    folder.matrix(lib=["1.0", "latest"])
    folder.case("use", USE)
    folder.run("matrix", "--fail-on-new")
    index.add("lib", "3.0", work("1 / 0"), day="2021-01-01")
    assert (
        "new failure: use, crash on 3.0" in folder.run("matrix", "--fail-on-new", status=1).stderr
    )
    folder.run("bisect", "use")
    assert "did not fail on 2.0" in folder.run("matrix", "--fail-on-new", status=1).stderr
    assert [c["pins"]["lib"] for c in folder.json("table", "--declared")["cells"]] == ["1.0", "3.0"]
    folder.run("matrix")  # which accepts the failure
    folder.run("matrix", "--fail-on-new")


def test_a_kept_environment_can_be_used(folder, index):
    index.add_series("lib", 2)
    folder.matrix(lib=["1.0", "2.0"])
    folder.case("use", "import lib")
    folder.run("matrix")
    assert len(folder.json("matrix", "--only", "lib==latest", "--keep", "kept")["cells"]) == 1
    (module,) = folder.path.glob("kept/*/lib/*/site-packages/lib/__init__.py")
    assert "2.0" in module.read_text()


def test_results_hold_nothing_private(folder, index, tmp_path):
    index.add("lib", "1.0")
    index.add("lib", "2.0", requires=["nowhere"])
    index.login = "jdoe:hunter22"
    url = index.url.replace("//", "//jdoe:hunter22@")
    folder.matrix(lib=["1.0", "2.0"])
    folder.case(
        "use", "import os, lib; print(dict(os.environ), lib); open(os.path.expanduser('~/x/y'))"
    )
    private = {
        "HOME": str(tmp_path / "home/jdoe"),
        "USER": "jdoe",
        "MY_TOKEN": "abc123xyz",
        "MIRROR": url,
    }
    assert [*verdicts(folder.json("matrix", UV_DEFAULT_INDEX=url, **private)).values()] == [
        "crash",
        "no-install",
    ]
    text = "".join(path.read_text() for path in folder.path.glob("results/**/*.json"))
    for secret in ("jdoe", "hunter22", "abc123xyz", index.url.split("/")[2], str(folder.cache)):
        assert secret not in text


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:50],
        lambda text: "[]",
        lambda text: text.replace('"format": 1', '"format": 99'),
    ],
)
def test_a_damaged_file_is_named_passed_over_and_kept(folder, index, damage):
    index.add_series("lib", 2)
    folder.matrix(lib=["1.0", "2.0"])
    folder.case("use", "pass")
    folder.run("matrix")
    victim = folder.records()[0]
    victim.write_text(damaged := damage(victim.read_text()))
    done = folder.run("table", "--json")
    assert victim.name in done.stderr and len(json.loads(done.stdout)["cells"]) == 1
    assert victim.name in folder.run("validate", status=1).stdout
    folder.run("matrix")
    assert victim.read_text() == damaged and len(folder.json("table")["cells"]) == 2


def test_validation_refuses_a_verdict_that_does_not_fit_its_evidence(folder, index):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("use", "pass")
    folder.run("matrix")
    folder.run("validate")
    (path,) = folder.records()
    path.write_text(
        json.dumps(
            json.loads(path.read_text()) | {"installed": {"lib": "2.0"}, "log": "/Users/ann"}
        )
    )
    assert len(folder.json("validate", status=1)["problems"]) == 2


def test_init_starts_a_matrix_that_runs(folder, index):
    index.add_series("my-lib", 6)
    folder.run("init", "My_Lib")
    assert verdicts(folder.json("matrix")) == {("imports", f"{n}.0"): "pass" for n in range(3, 7)}
    assert "exists already" in folder.run("init", "my-lib", status=2).stderr
