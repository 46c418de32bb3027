"""The two ends of a search, read from what the user gave as --good and --bad."""

import contextlib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from os import PathLike
from pathlib import Path

from firstbad.bisection.git_ends import GitEnd, why_no_revision
from firstbad.bisection.times import as_text, is_time, parse_time
from firstbad.config import rebuild, requirements, values
from firstbad.config.formats.entries import Listing, Parts
from firstbad.config.markers import allowed_pythons, allows
from firstbad.config.pinfiles import load_listing, parse_pins
from firstbad.envs.pythons import PYTHON_SERIES, Pythons
from firstbad.envs.users import installed_pins, python_in
from firstbad.model.revisions import ABSENT, PYTHON, Pins, packages, series
from firstbad.sources.index import Index
from firstbad.testing.local import named_python
from firstbad.text import Log

Given = str | date | PathLike[str] | Mapping[str, str]


@dataclass(frozen=True)
class AtVersion:
    """A version of the factor that is searched."""

    version: str | None  # None for the newest


@dataclass(frozen=True)
class OnDay:
    day: date


@dataclass(frozen=True)
class AtMoment:
    moment: datetime
    name: str = field(compare=False)


@dataclass(frozen=True)
class Pinned:
    pins: Pins  # with Python, where the bound says which
    name: str = ""  # of the file, environment or revision, as the user gave it
    chooses_python: bool = False  # also for the other end, if that leaves it open
    is_from_git: bool = False
    spare: Pins = field(default_factory=dict)  # in groups and extras that are not installed
    elsewhere: Mapping[str, str] = field(default_factory=dict)  # addresses of what is left out
    borrowed: tuple[str, ...] = ()  # among the pins, but taken from the other end


Bound = AtVersion | OnDay | AtMoment | Pinned


@dataclass(frozen=True)
class BoundReader:
    python: str  # for a bound that does not say
    python_is_fixed: bool  # by --python
    pythons: Pythons
    index: Index
    log: Log
    load: Callable[[Path], Listing] = load_listing
    folder: Path = Path()  # of the project
    parts: Parts = field(default_factory=Parts)
    own: Collection[str] = ()  # the names of the projects that come from the working tree

    def read(self, given: Given | GitEnd | None, option: str) -> Bound | None:
        if given is None:
            return None
        if isinstance(given, Mapping):
            return Pinned(parse_pins(",".join(f"{k}=={v}" for k, v in given.items()), option))
        with values.blaming(option):
            if isinstance(given, GitEnd):
                return self._from_git(given)
            return self._from_text(as_text(given), option)

    def _from_text(self, text: str, option: str) -> Bound:
        if is_time(text):
            when = parse_time(text)
            return AtMoment(when, text) if isinstance(when, datetime) else OnDay(when)
        if "==" in text and not os.path.exists(text):
            return Pinned(parse_pins(text, option))
        if values.is_latest(text):
            return AtVersion(None)
        with contextlib.suppress(ValueError):
            return AtVersion(values.version(text))
        path = Path(os.path.expanduser(text))
        if text != "-" and not os.path.exists(path):
            raise ValueError(
                "expected a version, a date such as 2023-03-01, pins such as a==1,b==2, a file of "
                f"pins, an environment or a git revision; found {text!r}, but there is no such "
                f"file, and {why_no_revision(self.folder)}"
            )
        if python := python_in(path):
            return Pinned(self._from_environment(python), text, chooses_python=True)
        return self._from_listing(self.load(path), text)

    def _from_environment(self, python: Path) -> Pins:
        if not python.exists():
            raise ValueError(f"{python.parents[1]} is no environment; for a project, name its lock")
        if self.pythons.adopt(python) is None:
            raise ValueError(f"expected {python} to be a CPython that runs natively here")
        pins = installed_pins(python, self.log, self.own)
        pins = {name: v for name, v in pins.items() if name not in {"pip", *self.own}}
        if (python.parents[1] / "conda-meta").is_dir():
            for name, version in packages(pins).items():
                if name != "setuptools" and not self._is_released(name, version):
                    self.log(f"{python}: left out conda's {name} {version}, which the index lacks")
                    del pins[name]
        # A venv's setuptools comes from Python itself, so a private index may not have it. But an
        # environment that lacks setuptools must not be supplied with it.
        setuptools = pins.setdefault("setuptools", ABSENT)
        if setuptools != ABSENT and not self.index.find("setuptools", setuptools):
            del pins["setuptools"]
        if self.python_is_fixed:
            del pins[PYTHON]
        return pins

    def _from_git(self, end: GitEnd) -> Pinned:
        listing = end.load(self.parts)
        named = None if self.python_is_fixed else named_python(end.folder, self.pythons, self.log)
        bound = self._from_listing(listing, end.name, named)
        chooses_python = bool(named) or python_of(bound) not in (None, self.python)
        return replace(bound, chooses_python=chooses_python, is_from_git=True)

    def _from_listing(self, listing: Listing, name: str, named: str | None = None) -> Pinned:
        """`named` is the Python that the project's .python-version had at the time."""
        listing = rebuild.without_projects(listing, self.own)
        chosen = self._python_for(listing, named)
        python = chosen or self.python
        pins = rebuild.pins_to_install(listing, python, self.log, self._is_released)
        spare = {n: v for n, v in rebuild.all_pins(listing, python).items() if n not in pins}
        pins |= {PYTHON: chosen} if chosen else {}
        return Pinned(pins, name, spare=spare, elsewhere=rebuild.from_elsewhere(listing, python))

    def _python_for(self, listing: Listing, named: str | None) -> str | None:
        """None if the file leaves it open, or --python has settled it."""
        own, required = requirements.python_of(listing)
        if required is None or (named and allows(required, named)):
            return named
        if self.python_is_fixed:
            if not allows(required, self.python):
                self.log(
                    f"{listing.source} is for Python {required}, "
                    f"but --python asks for {self.python}"
                )
            return None
        python = own if own and self.pythons.find(own) else self._nearest_python(required)
        if python != self.python:
            self.log(f"{listing.source} is for Python {required}, so it runs on {python}")
        return python

    def _is_released(self, name: str, version: str) -> bool:
        return self.index.find(name, version) is not None

    def _nearest_python(self, required: str) -> str:
        if allows(required, self.python):
            return self.python
        allowed = [p for p in allowed_pythons(required, self.python) if p in PYTHON_SERIES]
        if not allowed:
            raise ValueError(f"the file is for Python {required}, which firstbad cannot run")
        return next(filter(self.pythons.find, allowed), allowed[0])


def by_python_series(good: Bound | None, bad: Bound | None) -> tuple[Bound | None, Bound | None]:
    """From 3.11.7 to 3.12.1, the step that matters is 3.11 to 3.12. From 3.11 there is none."""
    old, new = python_of(good), python_of(bad)
    if not (old and new):
        return good, bad
    assert isinstance(good, Pinned) and isinstance(bad, Pinned)
    if series(old) != series(new):
        old, new = series(old), series(new)
    elif series(old) in (old, new):
        old = new = max(old, new, key=len)
    return replace(good, pins=good.pins | {PYTHON: old}), replace(
        bad, pins=bad.pins | {PYTHON: new}
    )


def python_of(bound: Bound | None) -> str | None:
    return bound.pins.get(PYTHON) if isinstance(bound, Pinned) else None
