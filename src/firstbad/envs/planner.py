"""From pins to a spec: the matrix's rules, applied for one platform."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from packaging.requirements import Requirement

from firstbad.config.matrix import Matrix, StandIn
from firstbad.envs.catalog import Catalog
from firstbad.envs.request import Request, name_of
from firstbad.envs.spec import EnvSpec
from firstbad.model.conditions import RunSettings
from firstbad.model.revisions import ABSENT, Pins, meets
from firstbad.model.runs import Verdict
from firstbad.results.facts import HostLinks, Link
from firstbad.sources.index import Index
from firstbad.sources.releases import Release, Target, end_of

AsOf = datetime | Literal["today", "release"]


class Planner:
    def __init__(
        self, matrix: Matrix | None, index: Index, target: Target, links: Iterable[HostLinks] = ()
    ) -> None:
        self.matrix, self.target = matrix, target
        self.catalog = Catalog(index, matrix)
        self.axes = list(matrix.axes) if matrix else []
        self.links = list(links)
        self._broken = [
            link
            for host in self.links
            for link in host.links
            if host.platform == target.platform and not link.loads
        ]

    def spec(
        self, pins: Pins, requirements: Sequence[str] = (), as_of: AsOf = "release"
    ) -> EnvSpec:
        """`pins` holds every axis, and any other package. The first installed gives the date."""
        names = {name: self.installed_name(name, v) for name, v in pins.items() if v != ABSENT}
        shown = {axis: pins.get(axis, ABSENT) for axis in self.axes} or pins
        spec = EnvSpec(
            pins=shown,
            target=self.target,
            request=Request(()),
            installed_as={name: real for name, real in names.items() if name != real},
            stand_in=any(map(self._stand_in, names)),
        )
        if obstacle := self._obstacle(pins):
            return replace(spec, obstacle=obstacle)
        if as_of == "release":
            lead = next((self.release(name, pins[name]) for name in names), None)
            as_of = end_of(lead.day) if lead and lead.day else "today"
        without = {name for name, version in pins.items() if version == ABSENT}
        without |= {n for name in names if (s := self._stand_in(name)) for n in s.without}
        request = Request(
            requirements=self._requirements(pins, names, [*self._extras(shown), *requirements]),
            as_of=as_of if isinstance(as_of, datetime) else None,
            without=tuple(sorted(without - set(names.values()))),
            override_blockers=bool(self.matrix and self.matrix.override_blockers),
        )
        return self._furnished(replace(spec, request=request))

    def installed_name(self, name: str, version: str) -> str:
        stand_in = self._stand_in(name)
        return stand_in.package if stand_in else self.catalog.published_as(name, version)

    def release(self, name: str, version: str) -> Release | None:
        """The release that is really installed here for this one."""
        return self.catalog.index.find(self.installed_name(name, version), version)

    def can_run(self, name: str, version: str) -> bool:
        runs = self.catalog.package(name).runs_on(self.target.platform)
        return version == ABSENT or runs or self._stand_in(name) is not None

    def broken_link(self, pins: Pins) -> Link | None:
        return next((link for link in self._broken if link.is_about(pins)), None)

    def _stand_in(self, name: str) -> StandIn | None:
        stand_ins = self.catalog.package(name).stand_ins
        return next((s for s in stand_ins if self.target.platform in s.platforms), None)

    def _obstacle(self, pins: Pins) -> tuple[Verdict, str] | None:
        for name, version in pins.items():
            if not self.can_run(name, version):
                platforms = ", ".join(self.catalog.package(name).platforms or ())
                return "not-run", f"{name} runs only on {platforms}"
        for name, version in pins.items():
            stand_in = self._stand_in(name)
            if stand_in and version != ABSENT and not self.release(name, version):
                return "not-run", f"the stand-in {stand_in.package} has no release {version}"
        if link := self.broken_link(pins):
            (host, host_version), (plugin, version) = link.pins.items()
            return (
                "no-load",
                f"{plugin} {version} needs {link.missing}, not in {host} {host_version}",
            )
        return None

    def _extras(self, pins: Pins) -> list[str]:
        if self.matrix is None:
            return []
        extras = [extra for extra in self.matrix.extra if meets(pins, extra.when)]
        return [
            *self.matrix.with_,
            *(text for extra in extras for text in extra.requirements(pins)),
        ]

    def _requirements(self, pins: Pins, names: Pins, others: list[str]) -> tuple[str, ...]:
        """A pin replaces any other requirement on its package, and inherits the extras."""
        pinned = []
        for name, real in names.items():
            same = [Requirement(text) for text in others if name_of(text) in (name, real)]
            extras = ",".join(sorted({extra for other in same for extra in other.extras}))
            pinned.append(f"{real}{f'[{extras}]' if extras else ''}=={pins[name]}")
        rest = [text for text in others if name_of(text) not in {*pins, *names.values()}]
        return tuple(dict.fromkeys([*pinned, *rest]))

    def _furnished(self, spec: EnvSpec) -> EnvSpec:
        if self.matrix is None:
            return spec
        packages = [self.matrix.package(a) for a, version in spec.pins.items() if version != ABSENT]
        variables = dict(self.matrix.env)
        for extra in self.matrix.extra:
            variables |= extra.env if meets(spec.pins, extra.when) else {}
        checks = [self.matrix.load_check, *(package.load_check for package in packages)]
        gpu = any(package.gpu for package in packages)
        return replace(
            spec,
            settings=RunSettings(variables, self.matrix.unset, self.matrix.noise, gpu),
            load_check="\n".join(filter(None, checks)),
        )
