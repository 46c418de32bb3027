"""What is known of a case's fault without running it. Editing it outdates no measurement."""

import datetime
import re
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from firstbad.config import values as v
from firstbad.config.tables import Table

Severity = Literal["silent", "hang", "crash", "leak"]  # worst first


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s\"'<>]+", text):
        raise ValueError(f"expected a link that starts with https://, found {text!r}")
    return text


def _calendar_date(value: object) -> str:
    text = str(value)  # Without quotes, TOML gives a date or a number.
    if found := re.fullmatch(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", text):
        with suppress(ValueError):  # The calendar has no such day.
            datetime.date(*map(int, found.groups("1")))
            return text
    raise ValueError(f'expected a date such as "2022-05-31", "2022-05" or "2022", found {text!r}')


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("expected some text, found none")
    return text


Link = Annotated[str, AfterValidator(_web_address)]
Date = Annotated[str, BeforeValidator(_calendar_date)]
Text = Annotated[str, AfterValidator(_not_blank)]


class Report(Table):
    """What someone said happened. Never a measurement."""

    verdict: Literal["pass", "wrong", "crash", "hang"]
    pins: Annotated[dict[v.Name, v.Condition], v.DistinctNames] = Field(default_factory=dict)
    platform: v.Platform | None = None
    machine: str = ""
    symptom: str = ""
    source: str
    link: Link | None = None
    date: Date | None = None
    fixed: bool = False  # The source says that these versions mend the fault.
    basis: Literal["reported", "read"] = "reported"  # "read": from the code, and never run

    @property
    def further_link(self) -> str | None:
        """The link, unless the source is that same address."""
        return None if self.link == self.source else self.link

    @model_validator(mode="after")
    def _check_fix(self) -> Self:
        if self.fixed and self.verdict != "pass":
            raise ValueError('fixed: the report of a fix has verdict = "pass"')
        return self


class Workaround(Table):
    model_config = ConfigDict(serialize_by_alias=True)  # The summary stores it, and reads it back.

    action: Text
    cost: str = ""
    confirmed: bool = False  # by someone on the target platform
    changes_versions: bool = False
    link: Link | None = None


class Knowledge(Table):
    title: str = ""  # what goes wrong, in a line
    origin: Literal["script", "reconstruction", "original"] | None = None
    severity: Severity | None = None
    cause: str = ""
    error_texts: Annotated[list[Text], v.OneOrMore] = Field(default_factory=list)
    diagnostic_of: str | None = None  # the case whose fault this one only helps to explain
    reports: list[Report] = Field(default_factory=list)
    workarounds: list[Workaround] = Field(default_factory=list)
