"""Commands that install a combination."""

import shlex

from firstbad.advice.summary import Candidate
from firstbad.model.revisions import ABSENT, Pins, as_requirements, packages


def requirements(candidate: Candidate) -> list[str]:
    """The axes under their published names, and the few other packages that must be named."""
    axes = {candidate.installed_as.get(a, a): v for a, v in packages(candidate.pins).items()}
    return as_requirements(axes | {name: candidate.install[name] for name in candidate.also})


def install_command(candidate: Candidate, pins_file: str = "") -> str:
    """It makes a new environment, so that the old one is there to go back to.

    With a file of every pin it is exact, and also installs pins that pip would otherwise refuse.
    """
    folder = _folder(candidate.pins)
    wanted = ["--no-deps", "-r", pins_file] if pins_file else requirements(candidate)
    create = shlex.join([f"python{candidate.python}", "-m", "venv", folder])
    return f"{create} && {shlex.join([f'{folder}/bin/pip', 'install', *wanted])}"


def pins_text(candidate: Candidate) -> str:
    """The file of every pin, where they are known."""
    lines = as_requirements(candidate.install) or requirements(candidate)
    return "".join(f"{line}\n" for line in lines)


def _folder(pins: Pins) -> str:
    """Named for its versions, so that it does not land on an environment that holds others."""
    return "-".join(
        ["venv", *(version for version in list(pins.values())[:2] if version != ABSENT)]
    )
