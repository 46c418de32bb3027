"""Real regressions, from only what a user would know. Each truth.json is an exhaustive sweep."""

import json
import os
from pathlib import Path

import pytest

from conftest import Folder, changes

HISTORIES = sorted((Path(__file__).parent / "histories").iterdir())


@pytest.mark.real
@pytest.mark.parametrize("history", HISTORIES, ids=lambda path: path.name)
def test_history(history, tmp_path):
    truth = json.loads((history / "truth.json").read_text())
    package = truth["package"]
    bad = [version for version, verdict in truth["sweep"].items() if verdict == truth["kind"]]
    expected = [("regression", package, truth["last_good"], truth["first_bad"])]
    if "top_level" in truth:
        known = [
            "--with",
            *truth["top_level"],
            "--good",
            truth["good_date"],
            "--bad",
            truth["bad_date"],
        ]
    else:
        known = ["--package", package, "--bad", bad[len(bad) // 2]]
        known += ["--flaky"] * ("intermittent" in history.name)
        expected += [("fix", package, bad[-1], truth["first_fixed"])] * bool(truth["first_fixed"])
    folder = Folder(tmp_path, os.environ | {"FIRSTBAD_CACHE_DIR": str(tmp_path / "cache")})
    limits = ["--python", truth["python"], "--timeout", truth["timeout"]]
    answer = folder.json("bisect", history / "repro.py", *known, *limits)
    print(f"{history.name}: {answer['environments']} environments, {answer['runs']} runs")
    # The index may have later releases than the sweep, and a fix among them.
    assert [change for change in changes(answer) if change[3] in truth["sweep"]] == expected
    assert not any(change["untested"] or change["together"] for change in answer["changes"])
