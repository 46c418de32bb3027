"""What each kind of evidence counts for. The records are made up."""

import json

import pytest

from firstbad.report import words
from firstbad.report.advice import as_text
from firstbad.report.faults import fault_block
from made_up import Results, add_regression, report


@pytest.fixture
def results(folder):
    return Results(folder)


@pytest.fixture
def regression(results):
    return add_regression(results)


def test_check_gives_a_simulated_failure_with_its_cause_and_workaround(regression):
    tried = {"action": "Use the CPU", "cost": "slower", "confirmed": True}
    regression.case("fit", workarounds=[{"action": "Go back.", "changes-versions": True}, tried])
    regression.folder.write("pins.txt", "lib==2.0\nplug==1.0")
    (fault,) = regression.folder.json("check", "pins.txt", status=1)["faults"]
    assert (fault["basis"], fault["detail"]) == ("simulated", "NotFoundError (no compiler)")
    assert "simulated Metal" in fault["where"]
    assert fault["workaround"] == "Use the CPU. Cost: slower. Reported to work on macos-arm64."


def test_a_simulated_pass_clears_nothing(regression):
    regression.case("fit", reports=[report("wrong", "<2")])
    assert regression.faults("1.0") == [("fit", "reported"), ("fit", "stand-in")]
    assert regression.assess("1.0").measured == set()
    assert regression.assess("1.0").faults[0].workaround is None


def test_a_simulated_pass_ranks_no_better_than_no_result(results):
    results.case("sort")
    for lib in ("1.0", "2.0"):
        results.control(lib, "pass", case="sort")
        results.lock(lib)
    results.simulate("1.0", "pass")
    assert results.assess("1.0").unknown == {"fit"}
    assert results.adviser().recommend(frozenset({"lib", "plug"})).candidate.pins["lib"] == "2.0"


@pytest.mark.parametrize(
    ("reports", "bases"),
    [
        ([report("pass", ">=1,<3")], []),
        ([report("pass", ">=3")], ["stand-in", "simulated"]),
        ([report("pass", platform="linux-x86_64")], ["stand-in", "simulated"]),
        ([report("pass", basis="read")], ["stand-in", "simulated"]),
        ([report("pass"), report("hang", "2.0")], ["reported", "stand-in", "simulated"]),
    ],
)
def test_an_undisputed_report_of_a_pass_overrules_the_stand_ins(results, reports, bases):
    results.case("fit", reports=reports)
    results.control("2.0", "crash")
    results.simulate("2.0", "crash")
    assert [basis for _, basis in results.faults("2.0")] == bases


def test_the_real_device_overrules_the_simulator_and_a_report_of_a_pass(regression):
    regression.case("fit", reports=[report("pass", "1.0")])
    regression.measure("1.0", "wrong")
    regression.measure("2.0", "pass")
    assert (regression.faults("1.0"), regression.faults("2.0")) == ([("fit", "measured")], [])


def test_someone_without_an_axis_still_hears_of_a_simulated_failure(folder):
    results = Results(folder, stats=["5.0"])
    results.control("2.0", "pass")
    results.simulate("2.0", "crash")
    assert results.faults("2.0", stats="none") == [("fit", "simulated")]
    assert results.faults("2.0", stats="none", plug="none") == []


def test_a_diagnostic_is_no_fault_of_its_own(results):
    results.case("probe", diagnostic_of="fit", reports=[report("crash")])
    results.simulate("2.0", "crash", case="probe")
    assessment = results.assess("2.0")
    assert (assessment.faults, assessment.unknown) == ([], {"fit"})


def test_a_case_is_listed_once_however_many_reports_apply(results):
    said = [report("wrong", ">=1", source=f"forum {n}") for n in range(5)]
    read = report("wrong", ">=1", basis="read", source="the kernel", link="https://example.org/k")
    results.case("fit", reports=[*said, read])
    mine = results.assess("2.0")
    text = as_text([fault_block(mine, results.adviser().summary)])
    assert len(mine.faults) == 6 and text.count("fit (") == 1
    assert "Reported in forum 0; forum 1; and 3 more." in text
    assert "Read from the kernel (https://example.org/k)." in " ".join(text.split())


def test_a_reports_line_says_whether_it_is_a_fix_and_how_it_is_known(results):
    fix = report("pass", ">=2", fixed=True, basis="read", link="https://example.org", date="2023")
    results.case("fit", reports=[fix])
    assert words.report_line(results.findings().cases["fit"].settings.reports[0]) == (
        "fixed in lib >=2, plug 1.0; read from the code, not run. "
        "(a forum, 2023, https://example.org)"
    )


def test_a_python_that_only_newer_rows_ran_on_hides_no_older_fault(folder):
    results = Results(folder, top='python = ["3.9", "3.12"]')
    results.simulate("1.0", "crash")
    results.control("1.0", "crash")
    results.control("2.0", "pass", python="3.12.1")
    faults = results.adviser().assess({"lib": "1.0", "plug": "1.0"}, "3.12").faults
    assert [fault.basis for fault in faults] == ["stand-in", "simulated"]


def test_a_summary_from_before_simulation_still_loads(folder):
    old_report = {"verdict": "hang", "pins": {"lib": "1.0"}, "source": "a forum"}
    old = {"axes": ["lib"], "reports": {"fit": [old_report]}, "rows": [], "links": []}
    folder.write("results.json", json.dumps({"summary": old | {"format": 1, "candidates": []}}))
    folder.write("pins.txt", "lib==1.0")
    (fault,) = folder.json("check", "pins.txt", "--summary", "results.json", status=1)["faults"]
    assert (fault["basis"], fault["where"], fault["workaround"]) == ("reported", "a forum", None)
