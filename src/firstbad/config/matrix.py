"""The shape of matrix.toml. docs/matrix.md describes every key."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from firstbad.config import values as v
from firstbad.config.matrix_tables import (
    TEMPLATE_FIELD,
    CommandCase,
    Exclude,
    Extra,
    KnownFailure,
    Limits,
    LinkRule,
    Package,
)
from firstbad.config.tables import parse_toml
from firstbad.config.values import AxisValue, Placeholder
from firstbad.errors import did_you_mean
from firstbad.files import read_text
from firstbad.model.revisions import ABSENT, PYTHON, RUNNING_PYTHON, Pins, order

Axes = Annotated[dict[v.Name, v.AxisValues], Field(min_length=1), v.DistinctNames]


class Matrix(Limits):
    title: str = ""
    python: v.Pythons = Field(default_factory=lambda: v.python_values(RUNNING_PYTHON))
    axes: Axes
    packages: Annotated[dict[v.Name, Package], v.DistinctNames] = Field(default_factory=dict)
    include: list[Axes] = Field(default_factory=list)
    exclude: list[Exclude] = Field(default_factory=list)
    extra: list[Extra] = Field(default_factory=list)
    link: list[LinkRule] = Field(default_factory=list)
    case: list[CommandCase] = Field(default_factory=list)
    known: list[KnownFailure] = Field(default_factory=list)
    with_: v.AnyRequirements = Field(default_factory=list)
    groups: Annotated[list[v.Name], v.OneOrMore] | None = None
    as_of: Literal["release", "today"] | None = None
    env: v.Variables = Field(default_factory=dict)
    unset: list[str] = Field(default_factory=list)
    load_check: v.PythonSource = ""
    noise: list[v.Pattern] = Field(default_factory=list)
    target: v.Platform | None = None
    target_pythons: v.PythonVersions = Field(default_factory=list)
    always_pin: Annotated[list[v.Name], v.OneOrMore] = Field(default_factory=list)
    override_blockers: bool = False

    @property
    def lead(self) -> str:
        """The first axis: it dates the other dependencies, and pairings follow it."""
        return next(iter(self.axes))

    @property
    def requirements(self) -> list[str]:
        """The part of `with` that names packages on an index."""
        return [text for text in self.with_ if not v.is_folder_or_file(text)]

    @property
    def installs_project(self) -> bool:
        folders = (text for text in self.with_ if not text.startswith(("-r", "--requirement")))
        return bool(self.groups) or any(map(v.is_folder_or_file, folders))

    @property
    def resolves_today(self) -> bool:
        """A project that follows `latest` is out to meet new releases, of whichever package."""
        has_latest = any(Placeholder.LATEST in self._listed(axis) for axis in self.axes)
        return self.as_of == "today" if self.as_of else has_latest and self.installs_project

    @cached_property
    def python_varies(self) -> bool:
        is_included = any(PYTHON in included for included in self.include)
        return is_included or len(self.python) > 1 or Placeholder.PAIRED in self.python

    @property
    def factors(self) -> dict[str, list[AxisValue]]:
        """The axes, and after them Python if it varies too."""
        return self.axes | {PYTHON: self.python} if self.python_varies else self.axes

    @property
    def newest_python(self) -> str:
        listed = [value for value in self.python if isinstance(value, str)]
        return max(listed or self.package(PYTHON).pairing.values(), key=order)

    @property
    def python_is_paired(self) -> bool:
        """Whether the first axis alone decides the Python."""
        return self._listed(PYTHON) == [Placeholder.PAIRED]

    def python_for(self, pins: Pins) -> str:
        """The Python for pins that name none."""
        lead = pins.get(self.lead, ABSENT)
        if self.python_is_paired and lead != ABSENT:
            return self.package(PYTHON).paired_with(lead)
        return self.newest_python

    @property
    def all_pythons(self) -> list[str]:
        listed = [each for each in (*self.python, *self._listed(PYTHON)) if isinstance(each, str)]
        paired = self.package(PYTHON).pairing.values()
        return sorted({*listed, *paired, *self.target_pythons}, key=order)

    def with_versions(
        self, normalise: Callable[[str, str, str], str], latest: Callable[[str], str]
    ) -> Self:
        """With `latest` filled in, and each release put through normalise(axis, version, key)."""

        def release(axis: str, version: str, key: str) -> str:
            return version if axis == PYTHON or version == ABSENT else normalise(axis, version, key)

        def listed(axis: str, value: AxisValue, key: str) -> AxisValue:
            if isinstance(value, str):
                return release(axis, value, f"{key}.{axis}")
            return latest(axis) if value is Placeholder.LATEST else value

        def filled(axes: dict[str, list[AxisValue]], key: str) -> dict[str, list[AxisValue]]:
            return {axis: [listed(axis, value, key) for value in axes[axis]] for axis in axes}

        def paired(axis: str, package: Package) -> Package:
            key = f"packages.{axis}.pairing"
            pairing = {start: release(axis, v, key) for start, v in package.pairing.items()}
            return package.model_copy(update={"pairing": pairing})

        return self.model_copy(
            update={
                "axes": filled(self.axes, "axes"),
                "include": [filled(a, f"include[{n}]") for n, a in enumerate(self.include)],
                "packages": {axis: paired(axis, p) for axis, p in self.packages.items()},
            }
        )

    def package(self, axis: str) -> Package:
        return self.packages.get(axis) or Package()

    def with_target_packages(self, pins: Pins) -> Pins:
        """The pins, with the paired release of each absent axis that only some platforms run."""
        return pins | {
            axis: package.paired_with(pins[self.lead])
            for axis, package in self.packages.items()
            if package.platforms and package.pairing and pins[axis] == ABSENT
        }

    def aliases(self) -> dict[str, str]:
        """The axis that each successor and stand-in is installed for."""
        return {
            name: axis
            for axis, package in self.packages.items()
            for name in [
                *(successor.package for successor in package.successors),
                *(stand_in.package for stand_in in package.stand_ins),
            ]
        }

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for key, names in self._mentions():
            for name in names:
                if name not in self.factors:
                    hint = did_you_mean(name, self.factors)
                    if name == PYTHON:
                        hint = 'make it one with a list, such as python = ["3.11", "3.12"]'
                    raise ValueError(f"{key}: {name!r} is not an axis; {hint}")
        return self

    def _mentions(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield "packages", self.packages
        for axis, package in self.packages.items():
            if package.simulator:
                yield f"packages.{axis}.simulator.host", [package.simulator.host]
        for n, included in enumerate(self.include):
            yield f"include[{n}]", included
        for n, rule in enumerate(self.exclude):
            yield f"exclude[{n}].when", rule.when
        for n, known in enumerate(self.known):
            yield f"known[{n}].when", known.when
        for n, extra in enumerate(self.extra):
            yield f"extra[{n}].when", extra.when
            found = TEMPLATE_FIELD.findall(" ".join(extra.with_))
            yield f"extra[{n}].with", [v.package_name(name) for name, _ in found]
        for n, link in enumerate(self.link):
            yield f"link[{n}]", [link.plugin, link.host]

    @model_validator(mode="after")
    def _check_pairings(self) -> Self:
        if self.package(self.lead).pairing:
            raise ValueError(f"packages.{self.lead}.pairing: the first axis leads, so has none")
        for axis in self.factors:
            package = self.package(axis)
            uses = Placeholder.PAIRED in self._listed(axis)
            if (uses or package.near is not None) and not package.pairing:
                raise ValueError(f'packages.{axis}.pairing: required by "paired" and by `near`')
        return self

    @model_validator(mode="after")
    def _check_python(self) -> Self:
        if PYTHON in self.axes:
            raise ValueError("axes.python: put `python = [...]` at the top, above [axes]")
        if self.package(PYTHON).model_fields_set - {"pairing"}:
            raise ValueError("packages.python: only `pairing` applies to Python")
        values = [*self._listed(PYTHON), *self.package(PYTHON).pairing.values()]
        for value in values if self.python_varies else ():
            text = value if isinstance(value, str) else value.value
            if value is not Placeholder.PAIRED and not re.fullmatch(r"3\.\d+", text):
                raise ValueError(
                    f'python: on an axis, expected a series like "3.11", found {text!r}'
                )
        return self

    @model_validator(mode="after")
    def _check_simulators(self) -> Self:
        simulated = [axis for axis, package in self.packages.items() if package.simulator]
        if len(simulated) > 1 or self.lead in simulated:
            raise ValueError(
                f"packages.{simulated[-1]}.simulator: only one axis can have one, and not the first"
            )
        return self

    def _listed(self, factor: str) -> list[AxisValue]:
        return [value for axes in (self.factors, *self.include) for value in axes.get(factor, ())]


def load_matrix(path: Path) -> Matrix:
    matrix = Matrix.check(parse_toml(read_text(path), path), path)
    for package in matrix.packages.values():
        if package.simulator:
            package.simulator._root = path.parent.resolve()
    return matrix
