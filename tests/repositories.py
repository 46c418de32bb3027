"""Git repositories of a tiny package, whose releases are also put on the index."""

import os
import subprocess
from datetime import date, timedelta

from loopback import wheel_files, zipped

PYPROJECT = """\
[project]
name = "{name}"
dynamic = ["version", "dependencies"]

[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""

# It takes its version from git, and needs no build tool from an index.
BACKEND = """\
import pathlib, re, subprocess, zipfile

def build_wheel(folder, *_, **__):
    name = {name!r}
    described = subprocess.check_output(["git", "describe", "--tags", "--long"], text=True)
    version, ahead = re.search(r"([\\d.]+)-(\\d+)-g", described).groups()
    version += f".post{{ahead}}" * (ahead != "0")
    info, wheel = f"{{name}}-{{version}}.dist-info", f"{{name}}-{{version}}-py3-none-any.whl"
    needs = "".join(f"Requires-Dist: {{p.stem}}\\n" for p in pathlib.Path().glob("*.needed"))
    fields = f"Name: {{name}}\\nVersion: {{version}}\\n{{needs}}"
    code = "\\n".join(p.read_text() for p in sorted(pathlib.Path().glob("*.part")))
    files = {{
        f"{{name}}/__init__.py": code,
        f"{{info}}/METADATA": f"Metadata-Version: 2.1\\n{{fields}}",
        f"{{info}}/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }}
    files[f"{{info}}/RECORD"] = "".join(f"{{path}},,\\n" for path in [*files, f"{{info}}/RECORD"])
    with zipfile.ZipFile(f"{{folder}}/{{wheel}}", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel
"""


class Repository:
    """The package's code is its `.part` files, joined, so that branches merge with no conflict."""

    def __init__(self, path, index, name="lib", subfolder=".", urls=None):
        self.path, self.index, self.name, self.source = path, index, name, path / subfolder
        self.urls = {"Source": path.as_uri()} if urls is None else urls
        self.source.mkdir(parents=True)
        self.git("init", "-q", "--initial-branch=main")
        self._day = date(2020, 1, 1)
        self.pyproject = PYPROJECT.format(name=name)
        build = {"pyproject.toml": self.pyproject, "backend.py": BACKEND.format(name=name)}
        self.commit("Begin", build | {"a.part": "OK = True"})

    def git(self, *arguments):
        who = ["-c", "user.name=tester", "-c", "user.email=tester@example.org"]
        variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", *who, "-C", self.path, *arguments]
        return subprocess.check_output(command, text=True, env=variables).strip()

    def commit(self, subject, files):
        """A file whose text is None is deleted."""
        for name, text in files.items():
            if text is None:
                (self.source / name).unlink()
            else:
                (self.source / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def harmless(self, name, count):
        return [self.commit(f"Add {name}{n}", {f"{name}{n}.part": f"# {n}"}) for n in range(count)]

    def merge(self, branch):
        self.git("merge", "-q", "--no-ff", "-m", f"Merge {branch}", branch)
        return self.git("rev-parse", "HEAD")

    def release(self, version, tag=None, more=""):
        """`more` is code that is in the wheel, and not in the repository."""
        self.git("tag", "-a", "-m", version, tag or f"v{version}")
        code = "\n".join(path.read_text() for path in sorted(self.source.glob("*.part")))
        needed = [path.stem for path in self.source.glob("*.needed")]
        files = wheel_files(self.name, version, f"{code}\n{more}", needed, urls=self.urls)
        self._day += timedelta(days=10)
        wheel = f"{self.name}-{version}-py3-none-any.whl"
        self.index.add_file(self.name, wheel, zipped(files), day=str(self._day))
