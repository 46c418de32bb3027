"""The repository's own matrix, results and generated files."""

import re
import subprocess
import sys
import tomllib

import nox
import pytest

from conftest import ROOT, Folder
from firstbad.config import combinations
from firstbad.config.project import Project
from firstbad.report.escape import markdown
from firstbad.results.findings import load_findings

STAGES = [
    "model",
    "config",
    "sources",
    "results",
    "search",
    "linkcheck",
    "runner",
    "workloads",
    "envs",
    "testing",
    "matrix",
    "bisection",
    "report",
    "cli",
]


def test_nox_lists_every_command_and_combination():
    listing = subprocess.check_output([sys.executable, "-m", "nox", "-l"], cwd=ROOT, text=True)
    sessions = re.findall(r"^[-*] (.+?) ->", listing, re.MULTILINE)
    assert {"matrix", "bisect", "publish", "links", "env(2.9.0, 0.4.0, 0.17.0)"} <= set(sessions)
    assert sum(name.startswith("env(") for name in sessions) == 16
    assert len(combinations.as_written(Project(ROOT).matrix)) == 16


def test_the_noxfile_installs_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert nox.project.load_toml(ROOT / "noxfile.py")["dependencies"][1:] == project["dependencies"]


def test_the_committed_results_are_valid(folder):
    assert Folder(ROOT, folder.variables).json("validate")["files"] > 0


@pytest.mark.parametrize(
    ("host", "plugin", "missing"),
    [
        ("2.10.0", "0.7.0", "__ZN3tsl8internal10LogMessage16VmoduleActivatedEPKci"),
        ("2.11.0", "0.8.0", "_TF_GetInputPropertiesList"),
        ("2.18.0", "1.1.0", "__ZN3tsl8internal10LogMessageC1EPKcii"),
        ("2.20.0", "1.2.0", "@rpath/_pywrap_tensorflow_internal.so"),
    ],
)
def test_the_link_results_agree_with_what_was_seen_on_a_mac(host, plugin, missing):
    links = load_findings(Project(ROOT), print, compare=False).links
    assert [link.missing for link in links if [*link.pins.values()] == [host, plugin]] == [missing]


@pytest.mark.parametrize("stage", STAGES)
def test_imports_point_one_way(stage):
    source = "".join(path.read_text() for path in (ROOT / "src/firstbad" / stage).rglob("*.py"))
    assert source
    assert [s for s in STAGES[STAGES.index(stage) + 1 :] if f"from firstbad.{s}" in source] == []


def test_the_readme_shows_a_generated_table():
    readme = (ROOT / "README.md").read_text()
    table = readme.partition("<!-- table -->")[2].partition("<!-- /table -->")[0]
    assert all(markdown(name) in table for name in Project(ROOT).case_paths)
