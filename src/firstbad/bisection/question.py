"""What the user knows, checked: the options that `run` and `bisect` share, and the two ends."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from os import PathLike
from pathlib import Path
from typing import Literal

from firstbad.config import values
from firstbad.config.matrix import Limits
from firstbad.config.pinfiles import parse_pins, read_pins
from firstbad.envs.planner import AsOf
from firstbad.errors import UsageError
from firstbad.model.revisions import ABSENT, LATEST, Pins
from firstbad.sources.releases import end_of

Match = Literal["exact", "signature", "words", "type", "verdict", "any"]
Given = str | date | PathLike[str] | Mapping[str, str]
End = str | date | Pins  # a version, a day, or a set of pins


@dataclass(frozen=True)
class Setup:
    case: str
    requirements: tuple[str, ...]
    absent: Pins  # axes given as name==none
    python: str | None
    limits: Limits
    as_of: AsOf

    @property
    def follows_matrix(self) -> bool:
        """Whether nothing here makes a result differ from what `matrix` would record."""
        return self.limits == Limits() and self.as_of == "release" and not self.python


@dataclass(frozen=True)
class Question:
    package: str | None = None
    good: Given | None = None
    bad: Given | None = None
    flaky: bool = False
    confidence: float = 0.999
    pre: bool = False
    match: Match = "signature"
    match_text: str | None = None
    compare_output: bool = False
    tolerance: float = 1e-6


@contextmanager
def option(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def check_setup(
    case: str | PathLike[str],
    requirements: Sequence[str],
    python: str | None,
    limits: Mapping[str, object],
    as_of: str | date | None,
) -> Setup:
    with option("--with"):
        texts = [requirements] if isinstance(requirements, str) else requirements
        nones = [text for text in texts if text.endswith(f"=={ABSENT}")]
        absent = parse_pins(",".join(nones), "--with")
        checked = tuple(values.requirement(text) for text in texts if text not in nones)
    with option("--python"):
        python = python if python is None else values.python_version(python)
    with option("--as-of"):
        moment: AsOf = "release" if as_of is None else cutoff(_day(str(as_of)))
    given = {name: value for name, value in limits.items() if value is not None}
    return Setup(str(case), checked, absent, python, Limits.check(given, "arguments"), moment)


def parse_end(
    given: Given | None, name: str, python: str, warn: Callable[[str], None]
) -> End | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        return parse_pins(",".join(f"{package}=={v}" for package, v in given.items()), name)
    text = str(given.date() if isinstance(given, datetime) else given).strip()
    with option(name):
        if text == "today" or re.fullmatch(r"\d{1,4}([-/])\d{1,2}\1\d{1,4}", text):
            return _day(text)
        if "==" in text and not Path(text[:200]).is_file():
            return parse_pins(text, name)
        try:
            return values.version(text, (LATEST,))
        except ValueError:
            if Path(text).exists():
                return read_pins(Path(text), python, warn)
        raise ValueError(
            "expected a version, a date such as 2023-03-01, pins such as a==1,b==2, or a file of "
            f"pins; found {text!r}, and there is no such file"
        )


def today() -> date:
    return datetime.now(UTC).date()


def cutoff(day: date) -> AsOf:
    return "today" if day >= today() else end_of(day)


def _day(text: str) -> date:
    try:
        return today() if text == "today" else datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        raise ValueError(f"expected a date such as 2023-03-01, or today; found {text!r}") from None
