"""How conda names a package: in `conda list`, in an export, and in environment.yml."""

import re
from dataclasses import replace

from firstbad.config.formats.constraints import from_constraint
from firstbad.config.formats.entries import NAME, Entry, Origin

# [channel::]name, then perhaps a version or range, then perhaps a build.
_SPEC = re.compile(
    rf"(?:\S+::)?(?P<name>{NAME})"
    r"(?:\s*(?P<version>(?:[<>!~]?=|==|[<>]|\s)[\d*][\w.*+!]*(?:[,|][<>!~=]*[\w.*+!]+)*)"
    r"(?:[=\s]+(?P<build>[\w.*+]+))?)?"
)
ARCHIVE = re.compile(r"\S+/([^/]+)-([^/-]+)-([^/-]+)\.(?:conda|tar\.bz2)(?:#\S*)?")


def from_installed(name: str, version: str, build: str, where: str) -> Entry:
    return Entry(where, name, f"=={version}", origin=_origin(build))


def from_spec(text: str, where: str) -> Entry:
    spec = _SPEC.fullmatch(re.sub(r"(?<=[<>=,|])\s+|\s+(?=[,|])", "", text))
    if not spec:
        return Entry(where, "", unreadable=text)
    version, build = (spec["version"] or "").strip(), spec["build"] or ""
    if prefix := re.fullmatch(r"=(\d[\w.+!]*)", version):
        # To conda, =2.9 is 2.9.*. With a build, or all three numbers, it is one release.
        is_exact = (build and "*" not in build) or prefix[1].count(".") >= 2
        version = f"=={prefix[1]}" if is_exact else f"=={prefix[1]}.*"
    version = re.sub(r"(?<=\d)\*", ".*", re.sub(r"^=(?!=)", "", version))
    return replace(from_constraint(spec["name"], version, where), origin=_origin(build))


def _origin(build: str) -> Origin:
    if build in ("pypi_0", "<pip>"):
        return Origin.INDEX
    is_for_python = not build or "*" in build or re.search(r"py[\dh_]", build)
    return Origin.CONDA if is_for_python else Origin.NATIVE
