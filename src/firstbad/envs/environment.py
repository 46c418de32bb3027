"""An isolated environment that holds exactly the given pins."""

import csv
import os
import shutil
from pathlib import Path

from packaging.utils import canonicalize_name

from firstbad.envs import bytecode
from firstbad.envs.cache import Cache
from firstbad.envs.interpreter import Interpreter
from firstbad.envs.request import Resolution
from firstbad.envs.uv import OLD_BUILD_TOOLS, BuildTimeout, Refusal, Uv
from firstbad.errors import HarnessError
from firstbad.model.revisions import Pins, as_requirements, order, series


class Environment:
    def __init__(self, folder: Path, base: Interpreter, cache: Cache) -> None:
        self.folder, self._base, self._cache = folder, base, cache
        self.python = folder / "bin/python"
        self._site_packages = folder / f"lib/python{series(base.version)}/site-packages"
        self._sources: dict[str, list[str]] = {}  # each pin's Python files

    def install(self, resolution: Resolution, uv: Uv) -> None:
        """Raises Refusal when these pins cannot be installed."""
        self._cache.make_room(resolution, uv)
        blank = self._cache.blank_environment(self._base.path, uv)
        # Given a Python that it has not seen, uv takes longer to inspect it than to install small
        # wheels. A prefix avoids that, but then the packages' commands get the wrong Python.
        if not resolution.is_large:
            self._fill(
                blank, resolution, uv, f"--python={self._base.path}", f"--prefix={self.folder}"
            )
        if resolution.is_large or {*os.listdir(self.python.parent)} - {*os.listdir(blank / "bin")}:
            self._fill(blank, resolution, uv, f"--python={self.python}")
        self._verify(resolution.pins)

    def _fill(self, blank: Path, resolution: Resolution, uv: Uv, *where: str) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(blank, self.folder, symlinks=True)
        command = ("pip", "install", "-q", "--no-deps", *where)
        sources = {name: resolution.pins[name] for name in resolution.from_source}
        wheels = {name: pin for name, pin in resolution.pins.items() if name not in sources}
        try:
            if wheels:
                uv.run(*command, "--no-build", *as_requirements(wheels))
        except Refusal as refusal:
            if "No solution found" not in str(refusal):
                raise
            raise HarnessError(
                "the index no longer has a release that it had when these pins were resolved; run "
                f"again with --rerun. uv said: {refusal.summary}"
            ) from None
        if sources:
            _build(uv, (*command, *as_requirements(sources)), list(sources))

    def borrow_bytecode(self) -> None:
        for pin in self._sources:
            bytecode.borrow(self._store(pin), self._site_packages)

    def share_bytecode(self) -> None:
        for pin, sources in self._sources.items():
            bytecode.share(self._store(pin), self._site_packages, sources)

    def delete(self) -> None:
        self._cache.discard(self.folder)

    def _store(self, pin: str) -> Path:
        return self._cache.bytecode / self._base.version / pin

    def _verify(self, asked: Pins) -> None:
        found, sizes = {}, {}
        for info in self._site_packages.glob("*.dist-info"):
            spelled, _, version = info.stem.rpartition("-")
            name = canonicalize_name(spelled)
            found[str(name)] = version = _stated_version(info) or version
            with (info / "RECORD").open(encoding="utf-8", errors="replace", newline="") as record:
                rows = [row for row in csv.reader(record) if len(row) == 3]
            pin = f"{name}=={asked.get(name, version)}"
            self._sources[pin] = [p for p, _, _ in rows if p.endswith(".py") and ".." not in p]
            sizes[pin] = sum(int(size) for _, _, size in rows if size.isdigit())
        self._cache.note_installed(sizes)
        for package in sorted(asked.keys() | found.keys()):
            wanted, got = asked.get(package, "none"), found.get(package, "none")
            if wanted != got and not _is_same(wanted, got):
                raise Refusal(f"asked for {package} {wanted}, but {got} was installed")


def _build(uv: Uv, command: tuple[str, ...], names: list[str]) -> None:
    try:
        uv.run(*command, builds=names)
    except BuildTimeout:
        raise
    except Refusal as first:
        undated = [f"--exclude-newer-package={name}=false" for name in names]
        try:
            uv.run(*command, f"--exclude-newer={OLD_BUILD_TOOLS}", *undated, builds=names)
        except Refusal:
            raise first from None


def _stated_version(info: Path) -> str | None:
    with (info / "METADATA").open(encoding="utf-8", errors="replace") as metadata:
        return next((line[8:].strip() for line in metadata if line.startswith("Version:")), None)


def _is_same(one: str, other: str) -> bool:
    try:
        return order(one) == order(other)
    except ValueError:
        return False
