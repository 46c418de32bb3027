"""What release b2ac64b promised. The files in released/ were written by that release."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

import firstbad
from firstbad.cli.arguments import COMMANDS, Parser
from firstbad.config import case, knowledge, matrix, matrix_tables
from firstbad.results.store import Store, read

RELEASED = Path(__file__).parent / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
NESTED = ("cells", "changes", "plan", "offers", "faults", "nearest", "machine")


@pytest.fixture
def project(folder):
    shutil.copytree(RELEASED / "format-1", folder.path, dirs_exist_ok=True)
    return folder


def contains(new, old):
    """Fields may be added, but none may go or change."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


def fields(value, prefix=""):
    if isinstance(value, list):
        return {field for item in value for field in fields(item, prefix)}
    found = set()
    for key, item in value.items():
        found.add(f"{prefix}{key}:{type(item).__name__}")
        if key in NESTED and isinstance(item, list | dict):
            found |= fields(item, f"{prefix}{key}.")
    return found


def test_format_1_opens_whole(project):
    done = project.run("table", "--json")
    assert done.stderr == ""
    assert contains(json.loads(done.stdout), json.loads((project.path / "table.json").read_text()))
    project.run("validate")
    project.run("publish", "site")


def test_format_1_facts_keep_every_field_and_their_addresses(project, tmp_path):
    old, new = project.path / "results", tmp_path / "saved again"
    for path in map(Path, Store(old).files()):
        Store(new).save(read(str(path)))
        saved = new / path.relative_to(old)
        assert contains(json.loads(saved.read_text()), json.loads(path.read_text()))


@pytest.mark.parametrize(("command", "options"), INTERFACE["options"].items())
def test_options(command, options):
    parser = Parser()
    COMMANDS[command][1](parser)
    assert set(options.split()) <= {*parser.options(), "--json"}


@pytest.mark.parametrize(("function", "keywords"), INTERFACE["keywords"].items())
def test_api(function, keywords):
    assert all(hasattr(firstbad, name) for name in INTERFACE["names"].split())
    parameters = inspect.signature(getattr(firstbad, function)).parameters.values()
    defaults = {p.name: "" if p.default is p.empty else repr(p.default) for p in parameters}
    assert keywords.items() <= defaults.items()


@pytest.mark.parametrize(("table", "keys"), INTERFACE["keys"].items())
def test_toml_keys(table, keys):
    model = (vars(matrix) | vars(matrix_tables) | vars(case) | vars(knowledge))[table]
    assert set(keys.split()) <= {field.alias for field in model.model_fields.values()}


@pytest.mark.smoke
def test_json_fields(project, index, python_path):
    python_path("3.11")
    shutil.rmtree(project.path / "results")
    for n, needs in enumerate(["dep==1.0", "dep==1.0", "dep==2.0"], start=1):
        index.add("lib", f"{n}.0", "from dep import work", requires=[needs], day=f"2020-01-0{n}")
    index.add_series("dep", 2, lambda n: f"def work(): assert {n} == 1, 'the bug'")
    index.add("plug", "1.0")
    project.write("pins.txt", "lib==3.0")
    for command, released in INTERFACE["json"].items():
        status = 1 if command.split()[0] in ("run", "check") else 0
        found = fields(project.json(*command.split(), status=status))
        assert set(released.split()) - found == set(), command
