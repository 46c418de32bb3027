"""Which dependencies an environment gets, and faults of the harness that are never verdicts."""

import pytest

from loopback import wheel_files, zipped


def only_cell(folder, source="import lib", top="", **options):
    folder.matrix(top=top, lib=["1.0"])
    folder.case("use", source)
    return folder.json("matrix", **options)["cells"][0]


def test_dependencies_are_those_of_the_release_date(folder, index):
    index.add("lib", "1.0", requires=["dep"], day="2020-01-11")
    index.add("lib", "1.0", requires=["dep"], day="2022-01-01", tag="py2.py3-none-any")
    index.add_series("dep", 2)
    index.add("dep", "3.0", day="2020-01-12")
    assert only_cell(folder, UV_EXCLUDE_NEWER="2019-01-01")["installed"] == {
        "lib": "1.0",
        "dep": "2.0",
    }
    assert folder.json("run", "use", "--as-of", "today")["installed"]["dep"] == "3.0"
    assert folder.json("run", "use", "--as-of", "2020-01-01")["installed"] == {
        "lib": "1.0",
        "dep": "1.0",
    }


def test_only_the_blocker_moves_and_only_to_its_first_usable_release(folder, index):
    index.add("lib", "1.0", requires=["late>=3", "foreign", "fine"])
    index.add_series("fine", 3)
    index.add_series("late", 5)
    index.add("foreign", "1.0", tag="py3-none-win_amd64")
    index.add("foreign", "2.0", day="2021-01-01")
    index.add("foreign", "3.0", day="2022-01-01")
    cell = only_cell(folder)
    assert cell["installed"] == {"lib": "1.0", "fine": "1.0", "late": "3.0", "foreign": "2.0"}
    assert [note.split()[:2] for note in cell["notes"]] == [["foreign", "moved"], ["late", "moved"]]


@pytest.mark.parametrize(
    ("top", "verdict"), [("", "no-install"), ("override-blockers = true", "pass")]
)
def test_a_pin_with_no_wheel_is_overridden_only_if_allowed(folder, index, top, verdict):
    index.add("lib", "1.0", requires=["dep==1.0"])
    index.add("dep", "1.0", tag="py3-none-win_amd64")
    index.add("dep", "2.0", day="2021-01-01")
    cell = only_cell(folder, top=top)
    assert cell["verdict"] == verdict
    assert ("overridden to 2.0" in str(cell["notes"])) == bool(top)


@pytest.mark.parametrize(
    ("build", "verdict"),
    [
        ("import tool", "pass"),
        ("raise SystemExit('Failed to fetch libfoo')", "no-install"),
        ("while True: pass", "no-install"),
    ],
)
def test_source_is_built_with_tools_newer_than_the_date(folder, index, build, verdict):
    index.add_source("lib", "1.0", build=build, tools=["tool"])
    index.add("tool", "1.0", day="2024-01-01")
    limit = "3" if "while" in build else "300"
    assert only_cell(folder, FIRSTBAD_BUILD_TIMEOUT=limit)["verdict"] == verdict


def test_a_wheel_that_holds_another_version_is_not_judged(folder, index):
    index.add_file("lib", "lib-1.0-py3-none-any.whl", zipped(wheel_files("lib", "2.0", "")))
    assert only_cell(folder)["verdict"] == "no-install"


@pytest.mark.parametrize(("python", "verdict"), [("3.11", "pass"), ("3.12", "crash")])
def test_an_undeclared_setuptools_is_supplied_as_venv_did(
    folder, index, python_path, python, verdict
):
    python_path(python)
    index.add("lib", "1.0", "import pkg_resources")
    files = wheel_files("setuptools", "69.0", "") | {"pkg_resources.py": ""}
    index.add_file(
        "setuptools", "setuptools-69.0-py3-none-any.whl", zipped(files), day="2024-01-01"
    )
    assert only_cell(folder, top=f'python = "{python}"')["verdict"] == verdict


def test_an_index_without_dates_still_works_by_version(folder, index):
    index.add("lib", "1.0", requires=["dep"], day=None)
    index.add("dep", "1.0", day=None)
    assert only_cell(folder)["verdict"] == "pass"


@pytest.mark.parametrize("setting", ["PIP_INDEX_URL", "pip.conf", "uv.toml", "UV_INDEX"])
def test_the_index_is_the_one_that_uv_or_pip_uses(folder, index, setting):
    index.add("lib", "1.0")
    variables = {"UV_DEFAULT_INDEX": "", "UV_NO_CONFIG": "", setting: index.url}
    if setting == "pip.conf":
        variables["PIP_CONFIG_FILE"] = str(
            folder.write(setting, f"[global]\nindex-url = {index.url}")
        )
    if setting == "uv.toml":
        folder.write(
            setting, f'resolution = "lowest"\n[[index]]\nurl = "{index.url}"\ndefault = true'
        )
    assert only_cell(folder, **variables)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("status", "listed"), [(500, False), (500, True), (401, True), (403, False), (404, True)]
)
def test_a_broken_index_is_never_a_verdict(folder, index, status, listed):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("use", "import lib")
    if listed:
        folder.run("matrix", "--dry-run")
    index.status = status
    assert "check the network" in folder.run("matrix", status=3).stderr
    assert folder.records() == []
    index.status = None
    assert folder.json("matrix")["cells"][0]["verdict"] == "pass"


def test_a_failed_download_is_never_a_verdict(folder, index):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    folder.case("use", "import lib")
    files, index.files = index.files, {}
    folder.run("matrix", status=3)
    index.files = files
    assert folder.json("matrix")["cells"][0]["verdict"] == "pass"


def test_a_missing_interpreter_names_a_next_step(folder):
    folder.write("script.py", "pass")
    assert (
        "uv python install 3.99"
        in folder.run("run", "script.py", "--python", "3.99", status=3).stderr
    )


def test_too_little_space_is_noticed_before_the_install(folder, index):
    index.add("lib", "1.0", size=10**15)
    folder.matrix(lib=["1.0"])
    folder.case("use", "import lib")
    assert "too little disk space" in folder.run("matrix", status=3).stderr
    assert folder.records() == []


def test_a_build_that_works_later_is_no_longer_no_install(folder, index, tmp_path):
    index.add_source("lib", "1.0", build=f"open({str(tmp_path / 'compiler')!r})")
    assert only_cell(folder)["verdict"] == "no-install"
    (tmp_path / "compiler").touch()
    assert folder.json("matrix")["cells"][0]["verdict"] == "pass"


def test_a_gpu_that_was_away_is_tried_again(folder, index, tmp_path):
    index.add("lib", "1.0")
    check = f"open('{tmp_path / 'gpu'}')"
    folder.matrix(f'[packages.lib]\ngpu = true\nload-check = "{check}"', lib=["1.0"])
    folder.case("use", "pass")
    assert folder.json("matrix")["cells"][0]["verdict"] == "no-load"
    (tmp_path / "gpu").touch()
    assert folder.json("matrix")["cells"][0]["verdict"] == "pass"


def test_a_packages_own_commands_run_in_its_environment(folder, index):
    files = wheel_files("lib", "1.0", "def main(): print(VERSION)")
    files["lib-1.0.dist-info/entry_points.txt"] = "[console_scripts]\ngreet = lib:main"
    index.add_file("lib", "lib-1.0-py3-none-any.whl", zipped(files))
    cell = only_cell(folder, "import subprocess; subprocess.run(['greet'], check=True)")
    assert (cell["verdict"], cell["log"]) == ("pass", "1.0\n")
