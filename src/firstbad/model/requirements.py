"""Reading requirements such as `numpy[extra]==1.26.4`."""

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.model.revisions import Pins


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def exact_pins(requirements: Iterable[str]) -> Pins:
    """Those that name one version, on every platform."""
    return {
        canonicalize_name(requirement.name): clause.version
        for requirement in map(Requirement, requirements)
        for clause in requirement.specifier
        if clause.operator in ("==", "===") and "*" not in clause.version and not requirement.marker
    }
