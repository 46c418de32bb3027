"""A library's own compatibility table: init, known failures, the workflow, JUnit and the badge."""

import json
import os
import pickle
import shutil
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from firstbad.config.checkout import JUNIT_START
from firstbad.config.matrix import Matrix
from firstbad.config.matrix_tables import KnownFailure
from firstbad.config.project import WORKFLOW, Project
from firstbad.matrix import workflow
from firstbad.matrix.parcel import Parcel
from firstbad.matrix.refine import refine
from firstbad.model.revisions import RUNNING_PYTHON
from firstbad.report.badge import badge
from firstbad.report.junit import as_xml
from firstbad.results.cells import Record
from firstbad.results.findings import Findings
from firstbad.results.known import mark_known
from made_up import LINUX
from projects import commit, write_project

ONE_PYTHON = ("--python", RUNNING_PYTHON)
SUITE = '[[case]]\nname = "tests"\ncommand = ["pytest", "-q"]\n'
PASSING = "import app\ndef test_it(): pass"


@pytest.fixture
def library(folder, index):
    index.add_installed("pytest")
    index.add_series("lib", 4)
    write_project(folder, ["lib>=2,<9"])
    folder.write("test_x.py", PASSING)
    return folder


def started(folder, *options):
    folder.run("init", *options)
    return tomllib.loads((folder.path / "matrix.toml").read_text())


def rows(folder):
    plan = folder.json("matrix", "--dry-run")["plan"]
    return [tuple(entry["pins"].values()) for entry in plan if entry["runs"]]


def record(verdict="pass", lib="1.0", **fields):
    usual = {"case": "tests", "pins": {"lib": lib}, "python": "3.11.7", "revision": "r"}
    usual |= {"machine": LINUX, "platform": LINUX.platform, "date": "2024-05-06T00:00:00Z"}
    return Record(verdict=verdict, **(usual | fields))


def test_init_keeps_within_the_declared_ranges(library, index):
    index.add("lib", "1.5", requires=["nowhere"])
    index.add("other", "1.0", requires=["lib>=3"])
    index.add("other", "2.0", requires=["lib>=3"])
    index.add("other", "3.0", requires=["lib>=4"])
    write_project(library, ["lib>=1.5,<4", "other", "console; sys_platform == 'win32'"])
    assert started(library, *ONE_PYTHON)["axes"] == {"lib": ["latest"], "other": ["latest"]}
    # No release of `other` goes with lib 2.0, and its newest needs a lib that is not allowed.
    assert rows(library) == [("3.0", "1.0"), ("3.0", "2.0")]
    assert "exists already" in library.run("init", status=2).stderr


def test_latest_and_oldest_follow_the_python(library, index, python_path):
    python_path("3.11"), python_path("3.12")
    index.add("lib", "5.0", python=">=3.12")
    index.add_series("backport", 2)
    needs = ["lib>=3", "backport; python_version < '3.12'"]
    write_project(library, needs, 'requires-python = ">=3.11,<3.13"')
    assert started(library)["python"] == ["3.11", "3.12"]
    assert rows(library) == [
        ("3.0", "1.0", "3.11"),
        ("3.0", "2.0", "3.11"),
        ("4.0", "1.0", "3.11"),
        ("4.0", "2.0", "3.11"),
        ("5.0", "none", "3.12"),
    ]


def test_ten_dependencies_make_twenty_rows(library, index):
    names = [f"dep{n}" for n in range(10)]
    for name in names:
        index.add_series(name, 6)
    write_project(library, [f"{name}>=2" for name in names])
    includes = started(library, *ONE_PYTHON)["include"]
    assert includes[0] == dict.fromkeys(names, "2.0")
    assert [each[name][0] for name, each in zip(names, includes[1:], strict=True)] == ["2.0"] * 10
    assert len(rows(library)) == 20


EXTRAS = "[project.optional-dependencies]\n"
GROUPS = "[dependency-groups]\n"


@pytest.mark.parametrize(
    ("rest", "files", "with_", "groups"),
    [
        (EXTRAS + 'test = ["pytest"]\ndev = ["pytest", "lib"]', {}, [".[test]"], None),
        (EXTRAS + 'test = ["lib"]\n' + GROUPS + 'qa = ["pytest"]\ndev = ["x"]', {}, ["."], ["qa"]),
        (GROUPS + 'dev = ["x"]', {"requirements-dev.txt": "-e .\npytest"},
            [".", "-r requirements-dev.txt"], []),
        ("", {"requirements/test.txt": "lib==2.0\npytest==1.0\n  # via x"}, [".", "pytest"], None),
        ("", {"tox.ini": "[testenv]\ndeps =\n  pytest>=7\n  old: x"}, [".", "pytest>=7"], None),
        ('[tool.pdm.dev-dependencies]\ntest = ["pytest>=7"]', {}, [".", "pytest>=7"], None),
    ],
)  # fmt: skip
def test_init_finds_the_test_tools(library, rest, files, with_, groups):
    write_project(library, ["lib>=4"], rest)
    for name, text in files.items():
        library.write(name, text)
    matrix = started(library, *ONE_PYTHON)
    assert (matrix["with"], matrix.get("groups")) == (with_, groups)
    assert [cell["verdict"] for cell in library.json("matrix")["cells"]] == ["pass"]


def test_init_reads_dynamic_metadata(library):
    write_project(library, None)
    library.write("needs.txt", 'lib>=2,<4\npytest; extra == "testing"')
    assert started(library, *ONE_PYTHON)["with"] == [".[testing]"]
    assert rows(library) == [("2.0",), ("3.0",)]


def test_init_reads_poetry(library):
    library.write("pyproject.toml", f"""
        [tool.poetry]
        name = "app"
        package-mode = false
        [tool.poetry.dependencies]
        python = "~{RUNNING_PYTHON}"
        lib = ">=2,<4"
        [tool.poetry.group.test.dependencies]
        pytest = "*"
        [tool.poetry.group.docs.dependencies]
        nowhere = "*"
    """)  # fmt: skip
    matrix = started(library)
    assert (matrix["python"], matrix["groups"]) == ([RUNNING_PYTHON], ["test"])
    assert rows(library) == [("2.0",), ("3.0",)]


def test_init_needs_a_library_but_no_dependencies(folder, index):
    assert "no pyproject.toml or setup.py here" in folder.run("init", status=2).stderr
    index.add_installed("pytest")
    write_project(folder, [])
    assert started(folder, *ONE_PYTHON)["axes"] == {"pytest": ["latest"]}


def test_a_raised_bound_or_a_pinned_test_tool_does_not_mislead(library):
    library.write("dev.txt", "lib==3.0")
    library.matrix(SUITE, 'with = [".", "-r dev.txt"]', lib=["1.0", "2.0", "latest"])
    assert rows(library) == [("2.0",), ("4.0",)]
    warning = "left out 1.0: the project requires lib<9,>=2"
    assert warning in library.run("matrix", "--dry-run").stderr


def test_the_weekly_job_meets_a_new_release_of_an_indirect_dependency(library, index):
    index.add("lib", "5.0", "import deep", requires=["deep"], day="2021-01-01")
    index.add("deep", "1.0", day="2020-01-01")
    write_project(library, ["lib>=5"], code="import lib")
    started(library, *ONE_PYTHON)
    library.run("matrix", "--fail-on-new")
    index.add("deep", "2.0", "1 / 0", day="2023-01-01")
    library.write("src/app/more.py", "")  # which outdates the stored pass
    for _ in range(2):
        errors = library.run("matrix", "--fail-on-new", status=1).stderr
        assert "new failure: tests, crash on 5.0; in test_x.py; in an earlier run" in errors


def test_each_test_is_new_until_it_is_known_or_accepted(library):
    def new(status):
        cells = library.json("matrix", "--fail-on-new", status=status)["cells"]
        return [name for cell in cells for name in cell["new_failures"]]

    def declare(known=""):
        library.matrix(SUITE + known, 'with = ["."]', lib=["4.0"])

    declare()
    library.write("test_a.py", "def test_a(): assert 0")
    assert new(status=1) == new(status=1) == ["test_a.py::test_a"]
    declare('[[known]]\ntests = "test_a.py"\nreason = "a bug in lib"')
    (cell,) = library.json("table")["cells"]
    assert (cell["known"], cell["outdated"]) == ("a bug in lib", False)
    shown = library.run("matrix", "--fail-on-new").stdout
    assert "wrong result (known)" in shown and "1 environment: a bug in lib" in shown

    library.write("test_b.py", "def test_b(): assert 0")
    assert new(status=1) == ["test_b.py::test_b"]
    library.run("matrix")
    library.write("test_a.py", "def test_a(): pass")
    assert "now passes on 4.0 (test_a.py: a bug" in library.run("matrix", "--fail-on-new").stdout
    library.write("test_c.py", "def test_c(): assert 0")
    assert new(status=1) == ["test_c.py::test_c"]


def test_a_known_failure_does_not_excuse_a_later_release(folder, index):
    index.add("lib", "1.0")
    folder.case("use", "assert 0")
    folder.matrix('[[known]]\nwhen = { lib = "<2" }\nreason = "old"', lib=["latest"])
    folder.run("matrix", "--fail-on-new")
    index.add("lib", "2.0")
    assert "wrong result on 2.0" in folder.run("matrix", "--fail-on-new", status=1).stderr


def test_strict_needs_no_earlier_result(folder, index):
    index.add("lib", "1.0")
    folder.case("use", "assert 0")
    folder.matrix(lib=["1.0"])
    folder.run("matrix", "--strict", status=1)
    shutil.rmtree(folder.path / "results")
    folder.run("matrix", "--fail-on-new")


def test_what_cannot_install_is_no_failure_unless_nothing_can(library, index):
    library.matrix(SUITE, 'with = ["."]', lib=["4.0"])
    library.run("matrix", "--fail-on-new")
    index.add("lib", "5.0", requires=["nowhere"])
    library.matrix(SUITE, 'with = ["."]', lib=["4.0", "5.0"])
    library.run("matrix", "--fail-on-new")
    library.matrix(SUITE, 'with = ["."]', lib=["5.0"])
    assert "Nothing could be tested" in library.run("matrix", "--fail-on-new", status=1).stderr


def test_our_own_files_are_not_copied_and_start_nothing_afresh(library):
    ours = ["results", "site", "out/junit.xml", "matrix.toml", WORKFLOW]
    library.write(
        "test_x.py", f"import os\ndef test_it(): assert not any(map(os.path.exists, {ours}))"
    )
    library.matrix(SUITE, 'with = ["."]', lib=["4.0"])
    commit(library)
    library.run("matrix", "--junit", "out/junit.xml")
    library.run("publish", "site")
    library.run("init", "--workflow")
    commit(library)
    assert [cell["cached"] for cell in library.json("matrix")["cells"]] == [True]
    assert [cell["verdict"] for cell in library.json("matrix", "--rerun")["cells"]] == ["pass"]
    library.matrix(SUITE, 'with = [".", "pytest>=7"]', lib=["4.0"])
    assert [cell["outdated"] for cell in library.json("table")["cells"]] == [True]


@pytest.mark.parametrize(
    ("top", "rest", "message"),
    [
        ("", '[[known]]\ncase = "tests"', "known[0].reason: this key is required"),
        ("", '[[known]]\nreason = "x"\ncase = "test"', "no case 'test'; did you mean 'tests'"),
        ("", '[[known]]\nreason = "x"\nwhen = { lob = "1" }', "known[0].when: 'lob' is not an"),
        ('groups = ["test"]', "", "groups: the project has no group 'test'"),
    ],
)
def test_mistakes_are_named(library, top, rest, message):
    library.matrix(SUITE + rest, top, lib=["4.0"])
    assert message in library.run("matrix", status=2).stderr


@pytest.mark.parametrize(
    ("pattern", "is_known"),
    [("t/a.py::test_b", True), ("t/a.py::test_b[1]", True), ("t", True), ("*::test_b", True),
     ("t/a.py::test", False), ("t/a.py::test_b[2]", False)],
)  # fmt: skip
def test_which_tests_a_name_covers(pattern, is_known):
    cell = record("wrong", tests={"t/a.py::test_b[1]": ""})
    mark_known(cell, [KnownFailure(reason="why", tests=[pattern])])
    assert cell.known == ("why" if is_known else "")


def test_ten_packages_that_moved_together_take_few_mixtures():
    def judged(pins):
        return record("crash" if pins["p6"] == "1" else "pass", pins=pins, runs=8)

    cells = [judged({f"p{n}": version for n in range(10)}) for version in "12"]
    refine(
        lambda: cells,
        lambda pins, _: all(cell.pins != pins for cell in cells),
        lambda needs: cells.extend(judged(need.pins) for need in needs),
        most_mixtures=20,
    )
    assert [sum(v == "2" for v in cell.pins.values()) for cell in cells[2:]] == [5, 7, 6]


def test_junit():
    log = "\x1b[31mred\x1b[0m \0 \uffff \ud800 <&]]>"
    cells = [
        record(duration=1.5),
        record("wrong", "2.0", tests={"a": "a: known", "b": "b: <new>"}, known_tests={"a": "why"}),
        record("crash", "3.0", known="a bug", log=log),
        record("no-install", "4.0", reason="no wheel"),
    ]
    text = as_xml(Findings(cells, []))
    assert text.startswith(JUNIT_START)
    (suite,) = ElementTree.fromstring(text.encode())
    totals = {"tests": "4", "failures": "1", "errors": "0", "skipped": "2", "time": "1.500"}
    assert suite.attrib == {"name": "tests"} | totals
    assert suite[0].get("name") == "lib 1.0, python 3.11"
    assert [(each[0].tag, each[0].get("message")) for each in suite[1:]] == [
        ("failure", "b: <new>"),
        ("skipped", "known failure: a bug"),
        ("skipped", "no-install: no wheel"),
    ]
    assert suite[2].findtext("system-out").endswith("red \\x00 \ufffd \\ud800 <&]]>")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({}, "2 of 2 pass"),
        ({"verdict": "crash"}, "1 of 2 pass"),
        ({"verdict": "crash", "known": "why"}, "1 of 2 pass, 1 known failure"),
        ({"verdict": "no-install"}, "1 of 1 pass, 1 not tested"),
        ({"simulator": "a toy", "evidence": "simulated"}, "1 of 1 pass, 1 not tested"),
    ],
)
def test_the_badge_counts_listed_rows_only(second, message):
    matrix = Matrix.check({"title": '<a & "b">\0', "axes": {"lib": ["1.0", "latest"]}}, "")
    cells = [record(), record("crash", "2.0"), record(lib="3.0", **second)]
    svg = ElementTree.fromstring(badge(Findings(cells, [], matrix)))
    assert svg.get("aria-label") == svg.findtext("{*}title") == f"compatibility: {message}"
    assert svg.findtext("{*}desc").startswith('<a & "b">\\x00.')
    assert "no current results" in badge(Findings([record(outdated=True)], [], matrix))


def test_the_workflow_is_at_the_top_of_the_repository_and_says_what_it_lacks(library):
    library.matrix(SUITE, 'with = ["."]', lib=["4.0"])
    (library.path.parent / ".git").mkdir()
    assert "FIRSTBAD_SOURCE" in library.run("init", "--workflow").stdout
    path = library.path.parent / WORKFLOW
    document = yaml.safe_load(path.read_text())
    install, run = document["jobs"]["matrix"]["steps"][2:4]
    assert run["working-directory"] == "my project"
    variables = os.environ | document["env"]
    done = subprocess.run(["bash", "-ec", install["run"]], env=variables, capture_output=True)
    assert (done.returncode, done.stdout[:32]) == (1, b"::error::Fill in FIRSTBAD_SOURCE")
    assert "exists already" in library.run("init", "--workflow", status=2).stderr

    path.unlink()
    library.run("init", "--workflow", "--source", "https://me:pw@example.org/f", status=2)
    library.run("init", "--workflow", "--source", "https://example.org/f@v1")
    assert 'FIRSTBAD_SOURCE: "git+https://example.org/f@v1"' in path.read_text()
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", path], check=True)


@pytest.mark.parametrize(
    ("url", "source"),
    [("https://token@example.org/f", "git+https://example.org/f@abc"), ("file:///f", "")],
)
def test_the_source_is_that_of_the_running_install(tmp_path, monkeypatch, url, source):
    (info := tmp_path / "firstbad-1.dist-info").mkdir()
    origin = {"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    (info / "METADATA").write_text("Name: firstbad\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert workflow.own_source() == source


def test_a_cluster_is_refused_a_project(library):
    pytest.importorskip("distributed")
    library.matrix(SUITE, 'with = ["."]', lib=["4.0"])
    errors = library.run("matrix", "--scheduler", "never://used", status=2).stderr
    assert "tests must run in a copy of this project" in errors


def test_a_script_takes_its_neighbours_to_a_worker(folder, tmp_path):
    folder.case("use", "import _helper; open('data/x.txt')")
    folder.case("other", "")
    folder.write("cases/_helper.py", "")
    folder.write("cases/data/x.txt", "kept")
    case = Project(folder.path).declared_case("use")
    sent = pickle.dumps((case, Parcel.of(case)))
    shutil.rmtree(folder.path)
    case, parcel = pickle.loads(sent)
    parcel.unpack(case, tmp_path / "worker").surroundings.lay_out(run := tmp_path / "run")
    assert sorted(os.listdir(run)) == ["_helper.py", "data"]
    assert (run / "data/x.txt").read_text() == "kept"
