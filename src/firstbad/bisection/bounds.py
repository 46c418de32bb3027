"""The two ends of a search, read from what the user gave as --good and --bad."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from os import PathLike
from pathlib import Path

from firstbad.bisection.options import parse_day
from firstbad.config import requirements, values
from firstbad.config.formats.entries import Listing
from firstbad.config.markers import allowed_pythons, allows
from firstbad.config.pinfiles import load_listing, parse_pins
from firstbad.config.rebuild import pins_to_install
from firstbad.envs.pythons import PYTHON_SERIES, Pythons
from firstbad.envs.users import installed_pins, python_in
from firstbad.model.revisions import ABSENT, PYTHON, Pins, series
from firstbad.sources.index import Index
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
class Pinned:
    pins: Pins  # with Python, where the bound says which
    is_environment: bool = False


Bound = AtVersion | OnDay | Pinned


@dataclass(frozen=True)
class BoundReader:
    python: str  # for a bound that does not say
    python_is_fixed: bool  # by --python
    pythons: Pythons
    index: Index
    log: Log
    load: Callable[[Path], Listing] = load_listing

    def read(self, given: Given | None, option: str) -> Bound | None:
        if given is None:
            return None
        if isinstance(given, Mapping):
            return Pinned(parse_pins(",".join(f"{k}=={v}" for k, v in given.items()), option))
        text = str(given.date() if isinstance(given, datetime) else given).strip()
        with values.blaming(option):
            if text == "today" or re.fullmatch(r"\d{1,4}([-/])\d{1,2}\1\d{1,4}", text):
                return OnDay(parse_day(text))
            if "==" in text and not os.path.exists(text):
                return Pinned(parse_pins(text, option))
            if values.is_latest(text):
                return AtVersion(None)
            with contextlib.suppress(ValueError):
                return AtVersion(values.version(text))
            path = Path(text).expanduser()
            if text != "-" and not os.path.exists(path):
                raise ValueError(
                    "expected a version, a date such as 2023-03-01, pins such as a==1,b==2, a file "
                    f"of pins or an environment; found {text!r}, and there is no such file"
                )
            if python := python_in(path):
                return Pinned(self._from_environment(python), is_environment=True)
            return Pinned(self._from_file(self.load(path)))

    def _from_environment(self, python: Path) -> Pins:
        if not python.exists():
            raise ValueError(f"{python.parents[1]} is no environment; for a project, name its lock")
        if self.pythons.adopt(python) is None:
            raise ValueError(f"expected {python} to be a CPython that runs natively here")
        pins = installed_pins(python, self.log)
        pins.pop("pip", None)
        # A venv's setuptools comes from Python itself, so a private index may not have it. But an
        # environment that lacks setuptools must not be supplied with it.
        setuptools = pins.setdefault("setuptools", ABSENT)
        if setuptools != ABSENT and not self.index.find("setuptools", setuptools):
            del pins["setuptools"]
        if self.python_is_fixed:
            del pins[PYTHON]
        return pins

    def _from_file(self, listing: Listing) -> Pins:
        own, required = requirements.python_of(listing)
        if required is None:
            return self._pins(listing, self.python)
        if self.python_is_fixed:
            if not allows(required, self.python):
                self.log(
                    f"{listing.source} is for Python {required}, "
                    f"but --python asks for {self.python}"
                )
            return self._pins(listing, self.python)
        python = own if own and self.pythons.find(own) else self._nearest_python(required)
        if python != self.python:
            self.log(f"{listing.source} is for Python {required}, so it runs on {python}")
        return self._pins(listing, python) | {PYTHON: python}

    def _pins(self, listing: Listing, python: str) -> Pins:
        return pins_to_install(listing, python, self.log, self._is_released)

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
    """Between 3.11.7 and 3.12.1, the step that matters is from 3.11 to 3.12."""
    old, new = python_of(good), python_of(bad)
    if old and new and series(old) != series(new):
        assert isinstance(good, Pinned) and isinstance(bad, Pinned)
        good = replace(good, pins=good.pins | {PYTHON: series(old)})
        bad = replace(bad, pins=bad.pins | {PYTHON: series(new)})
    return good, bad


def python_of(bound: Bound | None) -> str | None:
    return bound.pins.get(PYTHON) if isinstance(bound, Pinned) else None
