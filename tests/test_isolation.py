"""No run can change what another sees, and nothing private gets out."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from conftest import changes, is_alive, verdicts, wait_for
from firstbad.runner.scrub import Scrubber

PLACES = {
    "site-packages": "dep.__file__ + '.state'",
    "a dependency's source": "dep.__file__",
    "beside the bytecode": "os.path.dirname(dep.__cached__) + '/state'",
    "home": "os.path.expanduser('~/.libcache')",
    "a file that the user has": "os.path.expanduser('~/notes.txt')",
    "a folder that the user has": "os.path.expanduser('~/data/deep/state')",
    "a resolved path": "os.path.realpath(os.path.expanduser('~/data')) + '/state'",
    "the temporary folder": "tempfile.gettempdir() + '/state'",
    "the cache folder": "os.environ.get('XDG_CACHE_HOME', os.environ['HOME']) + '/state'",
}


@pytest.fixture
def home(folder, tmp_path):
    home = tmp_path / "home"
    for name in ("notes.txt", "data/deep/table.csv", ".lib/settings", ".cache/old"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("mine\n")
    folder.variables |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    return home


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_run_that_leaves_state_behind_convicts_nobody(folder, index, home, tmp_path, place):
    def code(n):
        return (
            f"import dep, os, tempfile\nwith open({place}, 'a+') as state:\n"
            f"    state.write('# spoiled\\n' * {n >= 7}); state.seek(0); seen = state.read()\n"
        )

    index.add("dep", "1.0")
    index.add_series("lib", 9, code, requires=["dep"])
    folder.write("repro.py", "import lib; assert 'spoiled' not in lib.seen")
    before, wheels = files_in(home), tmp_path / "my uv cache"
    ends = ["--package", "lib", "--good", 1, "--bad", 9]
    answer = folder.json("bisect", "repro.py", *ends, UV_CACHE_DIR=str(wheels))
    assert changes(answer) == [("regression", "lib", "6.0", "7.0")]
    assert files_in(home) == before
    sources = [path.read_text() for path in wheels.glob("archive*/*/dep/*") if path.is_file()]
    assert sources and not any("spoiled" in text for text in sources)


@pytest.mark.smoke
def test_cases_in_one_environment_do_not_see_each_others_writes(folder, index):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    for name in "abcd":
        folder.case(name, "import lib, time; open(lib.__file__ + '.mark', 'x'); time.sleep(0.2)")
    assert set(verdicts(folder.json("matrix", "-j", 2)).values()) == {"pass"}


def test_a_case_reads_the_users_files_but_not_their_settings(folder, home):
    source = """
        from pathlib import Path
        assert Path("~/data/deep/table.csv").expanduser().read_text() == "mine\\n"
        Path("~/.lib/settings").expanduser().read_text()
    """
    folder.write("script.py", source)
    cell = folder.json("run", "script.py", status=1)
    assert cell["verdict"] == "crash" and "--share ~/.lib/settings" in cell["reason"]
    folder.run("run", "script.py", "--share", "~/.lib/settings")


def test_deleting_in_the_home_folder_spares_the_users_files(folder, home):
    before = files_in(home)
    source = """
        import os, shutil
        os.chdir(os.path.expanduser("~/data"))
        assert [names for _, _, names in os.walk(".")] == [[], ["table.csv"]]
        shutil.rmtree("deep")
    """
    folder.write("script.py", source)
    folder.run("run", "script.py")
    assert files_in(home) == before


def test_a_download_folder_can_be_shared_on_purpose(folder, index, home):
    index.add_series("lib", 2)
    folder.matrix(top='share = ["~/.cache/models", "~/data/deep"]', lib=["1.0", "2.0"])
    source = """
        import lib, os
        assert os.listdir(os.path.expanduser("~/.cache")) == ["models"]
        for folder in ("~/.cache/models/", "~/data/deep/"):
            open(os.path.expanduser(folder) + lib.VERSION, "w")
    """
    folder.case("download", source)
    assert set(verdicts(folder.json("matrix")).values()) == {"pass"}
    assert sorted(os.listdir(home / ".cache/models")) == ["1.0", "2.0"]
    assert (home / "data/deep/2.0").exists()


SECRETS = {
    "api_token": "tok-5f2c9a",
    "npm_config__authToken": "npm_Zx81kkQ",
    "MYSQL_PWD": "s3c",
    "AUTHORIZATION": "Bearer eyJhbGciOi.J9",
    "DEPLOY": "-----BEGIN KEY-----\nMIIEvQIBADAN\n/kqhkiG9w0B\n-----END KEY-----",
    "DATABASE": "postgres://ann:pa/ss'w0rd@db/x",
    "WORDS": "swordfish",
    "ACCENTS": "pässwörd-é",
}
TELLING = [
    "5f2c9a",
    "Zx81kkQ",
    "s3c",
    "eyJhbGciOi",
    "MIIEvQ",
    "kqhkiG9",
    "w0rd",
    "swordfish",
    "ssw",
]


def test_no_variable_is_published_whatever_its_name(folder, index):
    index.add("lib", "1.0")
    folder.matrix(lib=["1.0"])
    source = f"""
        import json, os, pprint
        mine = {{name: os.environ[name] for name in {list(SECRETS)}}}
        print(mine, json.dumps(mine), {{os.fsencode(k): os.fsencode(v) for k, v in mine.items()}})
        pprint.pprint(mine, width=40)
        print(*(f"{{k}}={{v}}" for k, v in mine.items()), mine["AUTHORIZATION"].split()[1])
        raise ValueError(mine["WORDS"])
    """
    folder.case("prints", source)
    assert folder.json("matrix", **SECRETS)["cells"][0]["signature"] == "ValueError: <WORDS>"
    folder.run("publish", "site")
    published = [path for kind in ("json", "html") for path in folder.path.rglob(f"*.{kind}")]
    text = "".join(path.read_text() for path in published)
    assert [word for word in TELLING if word in text] == []


def test_a_secret_that_an_error_has_shortened_is_scrubbed(monkeypatch):
    secret = "eyJhbGciOiJSUzI1NiJ9." + "".join(f"{n}xQ" for n in range(200))
    monkeypatch.setenv("LONG", secret)
    text = f"invalid literal: '{secret[:200]}, and '{secret[:41]}[440 chars]{secret[-20:]}'"
    scrubbed = "invalid literal: '<LONG>.<LONG>, and '<LONG>.<LONG>[440 chars]<LONG>'"
    assert Scrubber.for_this_user([])(text) == scrubbed


def test_scrubbing_leaves_ordinary_text_alone(monkeypatch):
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "tensorflow")
    monkeypatch.setenv("THREADS", "1")
    monkeypatch.setenv("PYENV_VERSION", "3.11.7")
    text = "tensorflow/python/ops.py line 1 on 3.11.7, see https://example.org/@scope"
    assert Scrubber.for_this_user([]).sparing("import tensorflow")(text) == text


def test_no_process_survives_its_supervisor(folder, tmp_path):
    source = f"""
        import os, subprocess, time
        child = subprocess.Popen(["/bin/sleep", "300"], start_new_session=True, env={{}})
        time.sleep(1)
        late = subprocess.Popen(["/bin/sleep", "300"], start_new_session=True)
        open("ids", "w").write(f"{{os.getppid()}} {{child.pid}} {{late.pid}}")
        __import__("shutil").move("ids", {str(tmp_path / "ids")!r})
        time.sleep(300)
    """
    folder.write("script.py", source)
    process = folder.start("run", "script.py")
    wait_for(lambda: (tmp_path / "ids").exists() and (tmp_path / "ids").read_text())
    supervisor, *children = map(int, (tmp_path / "ids").read_text().split())
    assert psutil.Process(supervisor).ppid() == process.pid
    os.kill(supervisor, signal.SIGKILL)
    process.communicate()
    assert process.returncode == 3 and not any(map(is_alive, children))


@pytest.mark.parametrize("module", ["argparse", "pydantic_core", "firstbad.api"])
def test_an_interrupt_during_start_up_prints_no_traceback(folder, module):
    program = f"""if True:
        import os, signal, sys
        sys.addaudithook(
            lambda event, args: event == "import" and args[0] == {module!r}
            and os.kill(os.getpid(), signal.SIGINT)
        )
        from firstbad.cli.main import main
        sys.exit(main())
    """
    command = [sys.executable, "-c", program, "run", "script.py"]
    done = subprocess.run(command, cwd=folder.path, env=folder.variables, capture_output=True)
    assert done.returncode == 130 and b"Traceback" not in done.stderr


def test_a_script_keeps_its_encoding_in_a_spawned_child(folder):
    source = f"""# coding: latin-1
import multiprocessing
def word(): return "é"
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(word) == word() == {json.dumps("é")}
"""
    (folder.path / "script.py").write_bytes(source.encode("latin-1"))
    folder.run("run", "script.py")
