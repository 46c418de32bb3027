"""An isolated environment that holds exactly the given pins, in files of its own."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion

from firstbad.envs.bytecode import Bytecode
from firstbad.envs.cache import Cache
from firstbad.envs.installed import Installed, read_installed
from firstbad.envs.messages import Refusal
from firstbad.envs.pythons import Interpreter
from firstbad.envs.request import Resolution
from firstbad.envs.snapshot import Snapshot, new_bytecode, take_snapshot
from firstbad.envs.uv import OLD_BUILD_TOOLS, Uv, build_with_either_tools
from firstbad.errors import IndexFault
from firstbad.files import digest, write_atomically
from firstbad.model.revisions import order, series


class Environment:
    def __init__(
        self, folder: Path, base: Interpreter, resolution: Resolution, cache: Cache, uv: Uv
    ) -> None:
        self.folder, self.python = folder, folder / "bin/python"
        self.is_pristine = True
        self._base, self._resolution, self._cache, self._uv = base, resolution, cache, uv
        self._site_packages = folder / f"lib/python{series(base.version)}/site-packages"
        self._bytecode = Bytecode(self._site_packages)
        self._snapshot: Snapshot = {}

    def install(self) -> None:
        """Raises Refusal when these pins cannot be installed."""
        resolution = self._resolution
        self._cache.make_room(resolution, self._uv)
        installed = self._install_and_repair()
        self._check_versions(installed)
        for name, package in installed.items():
            pin = f"{name}=={resolution.pins[name]}"
            self._cache.note_installed(pin, package.size)
            if not (kept := self._cache.metadata / resolution.contents[name]).exists():
                write_atomically(kept, package.metadata)
            store = self._cache.bytecode / self._base.version / f"{pin}-{resolution.contents[name]}"
            self._bytecode.add_wheel(store, package.sources)

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around a run. Afterwards, `is_pristine` says whether another run may use it."""
        if self._bytecode.borrow() or not self._snapshot:
            self._snapshot = take_snapshot(str(self.folder))
        self.is_pristine = False
        yield
        before, self._snapshot = self._snapshot, take_snapshot(str(self.folder))
        compiled = new_bytecode(before, self._snapshot)
        if compiled is not None:
            self.is_pristine = True
            self._bytecode.share(compiled)

    def delete(self) -> None:
        self._cache.discard(self.folder)

    def _install_and_repair(self) -> dict[str, Installed]:
        """A wheel that looks damaged is downloaded again, to see if it was made that way."""
        try:
            cached = self._install()
            suspects = [name for name, package in cached.items() if self._is_suspect(name, package)]
        except Refusal as refusal:
            if refusal.kind != "invalid wheel":
                raise
            cached, suspects = {}, list(self._resolution.pins)
        if not suspects:
            return cached
        fresh = self._install(download=suspects)
        for name in fresh.keys() & suspects:
            write_atomically(self._known_flaws(name, fresh[name]), "")
        damaged = [name for name in suspects if cached.get(name) != fresh.get(name)]
        self._cache.forget(damaged, self._uv)
        return fresh

    def _is_suspect(self, name: str, package: Installed) -> bool:
        return bool(package.mismatches) and not self._known_flaws(name, package).exists()

    def _known_flaws(self, name: str, package: Installed) -> Path:
        """A marker for a wheel whose list of files is wrong even when it is fresh."""
        flaws = digest(self._resolution.contents.get(name), package.mismatches)
        return self._cache.root / "flaws" / flaws

    def _install(self, download: Collection[str] = ()) -> dict[str, Installed]:
        blank = self._cache.blank_environment(self._base.path, self._uv)
        # Given a Python that it has not seen, uv takes longer to inspect it than to install small
        # wheels. A prefix avoids that, but then the packages' commands get the wrong Python.
        if not self._resolution.is_large:
            self._fill(blank, download, f"--python={self._base.path}", f"--prefix={self.folder}")
            has_commands = set(os.listdir(self.python.parent)) != set(os.listdir(blank / "bin"))
            if not has_commands:
                return read_installed(self._site_packages)
        self._fill(blank, download, f"--python={self.python}")
        return read_installed(self._site_packages)

    def _fill(self, blank: Path, download: Collection[str], *where: str) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(blank, self.folder, symlinks=True)
        command = ["pip", "install", "-q", "--no-deps", *where]
        names = self._resolution.pins.keys()
        self._install_packages(command, names - set(download))
        self._install_packages([*command, "--no-cache"], names & set(download))

    def _install_packages(self, command: list[str], names: set[str]) -> None:
        sources = sorted(names.intersection(self._resolution.from_source))
        wheels = sorted(names.difference(sources))
        try:
            if wheels:
                self._unpack([*command, "--no-build", *self._exactly(wheels)])
        except Refusal as refusal:
            if refusal.kind != "conflict":
                raise
            cause = "the index lacks a release that it had when these pins were resolved"
            hint = "If it is gone for good, add --rerun."
            raise IndexFault(cause, f"{hint} uv said: {refusal.summary}") from None
        if sources:
            self._build([*command, *self._exactly(sources)], sources)

    def _unpack(self, command: list[str]) -> None:
        """Resolving has asked the index already. Asking again takes longer than a small install."""
        if "--no-cache" in command or self._uv.observe(*command, "--offline").status:
            self._uv.run(*command)

    def _build(self, command: list[str], names: list[str]) -> None:
        undated = [f"--exclude-newer-package={name}=false" for name in names]
        build = partial(self._uv.run, *command, builds=names)
        build_with_either_tools(build, f"--exclude-newer={OLD_BUILD_TOOLS}", *undated)

    def _exactly(self, names: list[str]) -> list[str]:
        pins, wheels = self._resolution.pins, self._resolution.wheels
        # With `==`, a local build such as 1.2+cu1 would pass for 1.2.
        return [f"{n} @ {wheels[n].as_uri()}" if n in wheels else f"{n}==={pins[n]}" for n in names]

    def _check_versions(self, installed: dict[str, Installed]) -> None:
        for name in sorted(self._resolution.pins.keys() | installed.keys()):
            wanted = self._resolution.pins.get(name)
            found = installed[name].version if name in installed else None
            if not (wanted and found and _is_same(wanted, found)):
                text = f"asked for {name} {wanted or 'not at all'}, and got {found or 'nothing'}"
                raise Refusal("invalid wheel", text)


def _is_same(one: str, other: str) -> bool:
    try:
        return order(one) == order(other)
    except InvalidVersion:
        return False
