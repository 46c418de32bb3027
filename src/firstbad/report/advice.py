"""An assessment in words, for `check` and for the site. It never calls the unmeasured good."""

import shlex
from collections.abc import Container

from firstbad.model.revisions import ABSENT, Pins, as_requirements
from firstbad.report import words
from firstbad.results.advice import Adviser, Assessment
from firstbad.results.cells import python_series
from firstbad.results.summary import Summary


def named(pins: Pins) -> str:
    return ", ".join(f"{name} {v}" if v != ABSENT else f"no {name}" for name, v in pins.items())


def exact_install(python: str, pins: Pins, first: Container[str]) -> str:
    """Today's dependencies break old releases, so every pin is given; the axes come first."""
    ordered = as_requirements(dict(sorted(pins.items(), key=lambda pin: pin[0] not in first)))
    return shlex.join(
        [f"python{python_series(python)}", "-m", "pip", "install", "--no-deps", *ordered]
    )


def install_command(adviser: Adviser, pins: Pins) -> str:
    candidate = adviser.candidate(pins)
    if not candidate.install:
        return shlex.join(["pip", "install", *adviser.requirements(pins)])
    return exact_install(candidate.python, candidate.install, {*pins, *adviser.summary.aliases})


def strength(assessment: Assessment, summary: Summary) -> list[str]:
    total, place = len(summary.reports), f" on {summary.target}" if summary.target else ""
    if assessment.measured:
        lines = [f"Measured: {len(assessment.measured)} of {total} cases ran on these versions."]
    else:
        lines = [f"Not measured: no case has run on this combination{place}."]
    if assessment.controlled:
        lines.append(
            f"{len(assessment.controlled)} of {total} cases ran only on a stand-in or without the "
            "real GPU, which cannot show a fault of the GPU."
        )
    if assessment.links:
        lines.append("The wheels show that the plugin links, which does not prove that it works.")
    return lines


def check_text(
    mine: Assessment, nearest: Assessment | None, adviser: Adviser, *, on_target: bool
) -> str:
    summary = adviser.summary
    lines = [words.wrapped(f"You have {named(mine.pins)}."), ""]
    lines += ["Known faults:", *_faults(mine)] if mine.faults else ["No known faults."]
    lines += ["", *map(words.wrapped, strength(mine, summary))]
    if nearest:
        kept = sorted(mine.failing & (nearest.failing | nearest.unknown))
        without = f"with fewer of them (it may keep {', '.join(kept)})" if kept else "without them"
        lines += ["", words.wrapped(f"Nearest combination {without}: {named(nearest.pins)}")]
        if on_target:
            lines.append(f"  {install_command(adviser, nearest.pins)}")
        lines += [words.wrapped(line, "  ") for line in strength(nearest, summary)]
        lines += ["  Its own known faults:", *_faults(nearest, "    ")] if nearest.faults else []
    elif mine.faults:
        lines += ["", "No combination in the table is known to be without them."]
    return "\n".join([*lines, "", words.wrapped(f"Results as of {summary.date or 'no date'}.")])


def _faults(assessment: Assessment, indent: str = "  ") -> list[str]:
    return [
        words.wrapped(text, indent + extra, indent + "    ")
        for fault in assessment.faults
        for text, extra in (
            (f"{fault.case}: {fault.verdict}. {fault.detail}", ""),
            (f"{fault.basis}: {fault.where}", "    "),
        )
    ]
