"""How simulated results are shown. The records are made up."""

import csv
import io

import pytest

from firstbad.report.data import write_csv
from firstbad.report.table import as_markdown, as_text
from made_up import PLACED, Results, add_regression


@pytest.fixture
def results(folder):
    return Results(folder)


@pytest.fixture
def regression(results):
    return add_regression(results)


@pytest.mark.parametrize("render", [as_text, as_markdown])
def test_simulated_rows_are_a_table_of_their_own_and_come_first(regression, render):
    simulated, _, control = render(regression.findings()).partition("fit: fix in lib")
    assert "fit: regression on simulated Metal in lib 1.0" in simulated
    for label in ("ran (sim)", "crash (sim)", "(sim): simulated", PLACED, "no compiler"):
        assert label in simulated and label not in control
    assert "sort" not in simulated and "sort" in control
    assert "pass" not in simulated.replace("is not a pass", "")


def test_inferred_static_and_overruled_cells_say_so(regression):
    regression.simulate("1.5", "pass", evidence="inferred", reason="")
    regression.simulate("3.0", "no-load", evidence="static", reason="a symbol is missing")
    regression.measure("2.0", "pass")
    text = as_text(regression.findings())
    for mark in ("ran (sim) (inferred)", "no-load (static)", "crash (sim) (overruled)"):
        assert mark in text
    assert "regression on simulated Metal" not in text


def test_the_csv_gains_columns_only_at_its_end(regression):
    regression.measure("2.0", "pass")
    out = io.StringIO()
    write_csv(out, regression.findings().cells)
    header, *rows = csv.reader(io.StringIO(out.getvalue()))
    assert header[-5:] == ["machine", "python", "date", "simulator", "overruled"]
    assert [row[-2:] for row in rows if row[header.index("evidence")] == "simulated"] == [
        ["simulated Metal", "False"],
        ["simulated Metal", "True"],
    ]
