"""The published site, in a real browser. The records here are made up for the tests."""

import csv
import os
import shutil

import pytest
from playwright.sync_api import Error, sync_playwright

from firstbad.config.project import Project
from firstbad.model.machine import Machine
from firstbad.results.cells import Record
from firstbad.results.facts import HostLinks, Link, Profile
from firstbad.results.store import Store
from made_up import PLACED, Results, report

M1 = Machine(platform="macos-arm64", os="macOS 12.4 (21F79)", chip="Apple M1", gpu="Apple M1")
HOSTILE = '=1+1 <img src=x onerror="window.hit=1"></script>|[a](b)\x1b[2J/../../escape'
REPORT = """
    # /// script
    # [[tool.firstbad.reports]]
    # verdict = "hang"
    # pins = { lib = "1.0" }
    # source = "a forum"
    # ///
    "Fits a model."
"""


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        try:
            path = next(filter(None, map(shutil.which, names)), None)
            yield playwright.chromium.launch(executable_path=path)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("no Chromium is installed")


@pytest.fixture
def save(folder):
    folder.matrix(lib=["1.0", "2.0", "3.0"])
    folder.write("cases/fit.py", REPORT)
    revision = Project(folder.path).cases()[0].revision

    def save(version, verdict, **fields):
        defaults = {"case": "fit", "machine": M1, "revision": revision, "python": "3.9.18"}
        record = Record(
            pins={"lib": version},
            verdict=verdict,
            platform="macos-arm64",
            date="2024",
            **defaults | fields,
        )
        Store(folder.path / "results").save(record)

    return save


@pytest.fixture
def visit(folder, browser):
    page = browser.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )

    def visit():
        folder.run("publish", "site")
        page.goto((folder.path / "site/index.html").as_uri())
        return page

    yield visit
    page.close()
    assert problems == []


def test_the_first_screen_answers_and_a_cell_leads_to_its_evidence(save, visit):
    save("1.0", "pass")
    save(
        "2.0",
        "crash",
        signature="SIGSEGV",
        log="the log",
        stacks="the stack",
        installed={"dep": "7"},
    )
    save("3.0", "pass", evidence="inferred")
    page = visit()
    assert "pip install lib==1.0" in page.inner_text("#answer")
    assert "lib 1.0 → 2.0" in page.inner_text("#changes")
    page.click("#grids a.crash")
    evidence = page.text_content(".evidence:target")
    for fact in ("SIGSEGV", "the log", "the stack", "dep==7", "firstbad run fit --with lib==2.0"):
        assert fact in evidence
    page.click("text=Source")
    assert "Fits a model." in page.inner_text("pre")


def test_nothing_unmeasured_is_recommended(save, visit):
    save("3.0", "pass", evidence="inferred")
    save("2.0", "pass", revision="older")
    assert "no evidence to choose on" in visit().inner_text("#answer")


def test_the_filter_lives_in_the_address(save, visit):
    for version, verdict in [("1.0", "pass"), ("2.0", "hang"), ("3.0", "hang")]:
        save(version, verdict)
    page = visit()
    page.select_option("[data-key=verdict]", "hang")
    page.select_option("[data-key='v.lib']", "3.0")
    page.reload()
    assert "verdict=hang" in page.url
    assert page.locator("#grids td a").evaluate_all("all => all.map(a => a.title)") == [
        "fit on 3.0: hang, measured"
    ]


def test_each_kind_of_evidence_looks_different(save, visit):
    kinds = [
        {},
        {"stand_in": True},
        {"evidence": "inferred"},
        {"evidence": "static"},
        {"revision": "older"},
    ]
    for n, fields in enumerate(kinds, start=2):
        save(f"{n}.0", "hang", **fields)
    style = """all => all.map(a => getComputedStyle(a))
        .map(s => s.background + s.border + s.borderRadius + s.opacity)"""
    assert len(set(visit().locator("#grids td a.hang").evaluate_all(style))) == len(kinds) + 1


def test_machines_stay_apart_and_only_real_hardware_contradicts_a_report(save, visit):
    save("1.0", "pass")
    save("1.0", "crash", machine=M1.model_copy(update={"virtual_gpu": True}))
    save("1.0", "hang", machine=M1.model_copy(update={"os": "macOS 12.1 (21C52)"}))
    page = visit()
    assert page.locator("#grids table").count() == 4
    assert page.locator("#grids a.contradicts").evaluate_all("all => all.map(a => a.title)") == [
        "fit on 1.0: pass, measured, contradicts a report",
        "fit on 1.0: hang, reported, contradicts a measurement",
    ]


def test_keyboard_phone_and_dark_mode(save, visit):
    save("1.0", "pass")
    save("2.0", "crash", signature="x" * 240)
    page = visit()
    page.focus("#grids td a[tabindex='0']")
    page.keyboard.press("ArrowDown")
    assert page.evaluate("document.activeElement.title").startswith("fit on 1.0")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#grids a.crash")
    page.wait_for_selector(".evidence")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_large_grid_is_drawn_a_page_at_a_time(save, visit):
    for n in range(60):
        for case in range(50):
            save(f"{n}.0", "pass", case=f"case{case}")
    page = visit()
    assert page.locator("#grids a.pass").count() == 1500
    page.click("text=Show more (30")
    assert page.locator("#grids a.pass").count() == 3000


def test_other_peoples_text_stays_text(folder, save, visit):
    machine = M1.model_copy(update={"chip": HOSTILE, "platform": "../../.."})
    texts = dict.fromkeys(("case", "signature", "reason", "log", "stacks", "worker"), HOSTILE)
    save("1.0", "pass", machine=machine, **texts)
    save("2.0", "crash", machine=machine, **texts)
    page = visit()
    written = {path for path in folder.path.parent.rglob("*") if path.is_file()}
    assert all(path.is_relative_to(folder.path) for path in written)
    for path in (path for path in written if path.suffix == ".html"):
        assert path.is_relative_to(folder.path / "site")
        page.goto(path.as_uri())
        assert page.locator("img").count() == 0 and page.evaluate("window.hit") is None
    markdown = (folder.path / "site/results.md").read_text()
    assert "<img" not in markdown and "[a](b)" not in markdown and "\\|" in markdown
    with (folder.path / "site/results.csv").open() as file:
        assert not any(field.startswith("=") for row in csv.reader(file) for field in row)
    assert "\x1b" not in folder.run("table").stdout


def test_publishing_never_overwrites_someone_elses_files(folder, save):
    folder.write("docs/index.html", "mine")
    assert "did not write" in folder.run("publish", "docs", status=2).stderr
    folder.write("site/CNAME", "mine")
    for _ in range(2):
        folder.run("publish", "site")
    assert (folder.path / "site/CNAME").read_text() == (folder.path / "docs/index.html").read_text()


@pytest.fixture
def results(folder):
    results = Results(folder)
    for lib, on_cpu, on_device in [("1.0", "crash", "pass"), ("2.0", "pass", "crash")]:
        results.control(lib, on_cpu)
        results.simulate(lib, on_device)
    return results


def test_a_simulated_pass_never_looks_like_a_real_one(results, visit):
    page = visit()
    assert "on simulated Metal" in page.locator("#changes li").first.inner_text()
    assert PLACED in page.inner_text("#grid .legend")
    look = "a => [a.textContent, getComputedStyle(a).color, getComputedStyle(a).border]"
    real, ran = (page.locator(f"#grids a.{name}").evaluate(look) for name in ("pass", "ran"))
    assert all(one != other for one, other in zip(real, ran, strict=True))
    page.select_option("[data-key=verdict]", "pass")
    assert page.locator("#grids td a").count() == 1
    page.select_option("[data-key=verdict]", "ran")
    page.click("#grids a.ran")
    assert PLACED in page.inner_text(".evidence:target h2")
    assert "A simulation" in page.inner_text(".strength")


def test_an_overruled_cell_says_so(results, visit):
    results.measure("2.0", "pass")
    assert visit().get_attribute("#grids a.overruled", "title") == (
        "fit on 2.0 / 1.0: crash on simulated Metal, overruled by a result from the real device"
    )


def test_an_environment_has_pins_for_each_python(results, visit):
    results.lock("2.0", "3.9")
    results.lock("2.0", "3.12")
    results.lock("2.0", "3.13", install={}, reason="no wheel")
    page = visit()
    page.click("#grids a.simulated.crash")
    page.wait_for_selector(".pins")
    summaries = page.locator(".pins > summary").all_inner_texts()
    assert summaries == ["Python 3.9", "Python 3.12", "Python 3.13: does not install"]
    page.click("text=Python 3.12")
    assert "dep==3.12" in page.locator(".pins").nth(1).inner_text()


def test_a_cases_page_has_its_knowledge_as_text(results, visit):
    markup = "<img src=x>"
    results.case("probe", diagnostic_of="fit")
    results.case(
        "fit",
        severity="silent",
        cause=f"A fusion {markup}",
        error_texts=[f"no compiler {markup}"],
        workarounds=[{"action": f"Unfuse {markup}", "cost": "10% slower"}],
        reports=[
            report("wrong", ">=1,<3", link="https://example.org/1", date="2023-05", symptom=markup),
            report("pass", ">=3", fixed=True, basis="read"),
        ],
    )
    page = visit()
    page.click("#timelines a:text-is('probe')")
    page.click("#facts a:text-is('fit')")
    page.wait_for_selector("#workarounds")
    text = page.inner_text("main").partition("Source")[0]
    for fact in (
        "silent wrong result",
        "Not confirmed on macos-arm64. Cost: 10% slower",
        "wrong result on lib >=1,<3, plug 1.0",
        "2023-05",
        "fixed in lib >=3, plug 1.0, read from the code",
    ):
        assert fact in text
    assert text.count(markup) == 4 and page.locator("img").count() == 0
    assert page.locator("a[href='https://example.org/1']").count() == 1


def test_a_report_over_a_range_is_found_by_each_version_in_it(results, visit):
    results.case("fit", reports=[report("pass", "<2"), report("hang", ">=2,<4")])
    page = visit()
    assert "lib 1.0 → 2.0" in page.locator("#changes li:has(.reported)").inner_text()
    assert page.locator("[data-key='v.lib'] option").all_inner_texts() == ["any", "2.0", "1.0"]
    page.select_option("[data-key='v.lib']", "2.0")
    assert page.locator("#grids a.reported").evaluate_all("all => all.map(a => a.title)") == [
        "fit on >=2,<4 / 1.0: hang, reported"
    ]


def test_the_links_page_says_what_was_read_from_each_plugin(results, visit):
    links = [Link(pins={"lib": "1.0", "plug": version}, loads=True) for version in ("0.1", "1.0")]
    results.store.save(HostLinks(platform="macos-arm64", links=links))
    results.store.save(Profile(package="plug", version="0.1", reason="an unmapped read"))
    results.store.save(Profile(package="plug", version="1.0", summary="561 kernels for 184 ops"))
    page = visit()
    page.click("#links td a")
    page.wait_for_selector(".evidence")
    newer, older = page.locator(".evidence").all_inner_texts()
    assert "561 kernels for 184 ops" in newer and "an unmapped read" in older
