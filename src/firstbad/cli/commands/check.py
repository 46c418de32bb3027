import os
import re
import shutil
from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from firstbad.advice.adviser import Advice, Adviser
from firstbad.advice.assessment import Assessment
from firstbad.advice.choices import Choice
from firstbad.advice.loading import load_summary
from firstbad.advice.requested import interpret
from firstbad.advice.summary import Summary
from firstbad.cli.output import answer, log
from firstbad.config.markers import allowed_pythons, allows
from firstbad.config.pinfiles import Requirements, parse_requirements, read_requirements
from firstbad.config.project import Project
from firstbad.envs.users import installed_pins, python_in
from firstbad.errors import HarnessError, UsageError
from firstbad.files import write_atomically
from firstbad.model.revisions import PYTHON, RUNNING_PYTHON, packages
from firstbad.report import words
from firstbad.report.advice import as_text, blocks
from firstbad.report.commands import install_command, pins_text

PYTHON_VERSION = re.compile(r"3\.\d+(\.\d+)?")


def main(arguments: Namespace) -> int:
    summary = load_summary(Project(), arguments.summary, log)
    source, wanted = _read(arguments.pins, arguments.python, summary)
    adviser = Adviser(summary)
    mine, ranges = interpret(
        adviser, wanted.pins, wanted.ranges, wanted.python, exists=not arguments.pins
    )
    if not packages(mine.pins):
        text = f"{source} has none of {', '.join(summary.axes)}, so the table says nothing of it."
        nothing = Advice(Assessment(mine), None, None, None)
        answer(arguments.json, _as_json(nothing) | {"ranges": []}, words.wrapped(text))
        return 0

    advice = adviser.advise(mine)
    if arguments.write_pins:
        _write_pins(advice, summary, arguments.write_pins)
    data = _as_json(advice) | {"ranges": [asdict(each) for each in ranges]}
    answer(arguments.json, data, as_text(blocks(advice, summary, ranges)))
    return 1 if advice.mine.faults else 0


def _read(given: list[str], python: str | None, summary: Summary) -> tuple[str, Requirements]:
    """What to check, after a name for it."""
    is_version = bool(python and PYTHON_VERSION.fullmatch(python))
    if not given:
        path = Path(python) if python and not is_version else _active_python()
        if is_version:
            raise UsageError(f"--python {python}: a version goes with a file or pins; give one too")
        pins = _installed(path)
        return str(path), Requirements(packages(pins), {}, pins[PYTHON], None)
    if python and not is_version:
        python = _installed(Path(python))[PYTHON]
    usual, needed = summary.python or RUNNING_PYTHON, {*summary.axes, *summary.aliases}
    files = [text for text in given if _is_file(text, needed)]
    texts = [text for text in given if text not in files]
    parts = [
        read_requirements(
            Path(file),
            python=python,
            default_python=usual,
            platform=summary.target,
            warn=log,
            needed=needed,
        )
        for file in files
    ]
    if texts:
        parts.append(
            parse_requirements(texts, python=python, default_python=usual, platform=summary.target)
        )
    wanted = _merged(parts)
    python, required = python or wanted.python, wanted.requires_python
    if not python and required and not allows(required, usual):
        python = next(iter(allowed_pythons(required, usual)), None)
    return ", ".join(given), replace(wanted, python=python)


def _is_file(text: str, names: set[str]) -> bool:
    """A bare word is a file, so that a mistyped name is not taken for some unknown package."""
    has_version = re.search(r"[=<>]", text)
    return os.path.exists(text) or not (has_version or text.lower().replace("_", "-") in names)


def _merged(parts: list[Requirements]) -> Requirements:
    """A later pin replaces an earlier one, so that `check requirements.txt lib==2` asks what if."""
    merged = Requirements({}, {}, None, None)
    for part in parts:
        merged = Requirements(
            {name: v for name, v in merged.pins.items() if name not in part.ranges} | part.pins,
            {name: c for name, c in merged.ranges.items() if name not in part.pins} | part.ranges,
            part.python or merged.python,
            part.requires_python or merged.requires_python,
        )
    return merged


def _installed(path: Path) -> dict[str, str]:
    return installed_pins(python_in(path) or path, lambda _: None)


def _active_python() -> Path:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if os.environ.get(variable):
            return Path(os.environ[variable], "bin", "python")
    if found := shutil.which("python") or shutil.which("python3"):
        return Path(found)
    raise HarnessError("no environment is active; activate yours, or give --python PATH")


def _write_pins(advice: Advice, summary: Summary, path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"--write-pins: {path} exists already; name a new file")
    if not (advice.move and advice.mine.installation.on_target):
        log(f"{path} was not written, since there is nothing to install")
        return
    write_atomically(path, pins_text(advice.move.candidate))
    exact = (
        install_command(advice.move.candidate, str(path)) if advice.move.candidate.install else ""
    )
    log(f"wrote the pins to {path}" + (f"; to install exactly those: {exact}" if exact else ""))


def _as_json(advice: Advice) -> dict[str, object]:
    cpu = advice.without_gpu
    return _assessment_json(advice.mine) | {
        "nearest": advice.move and _choice_json(advice.move),
        "without_gpu": cpu and _as_json(cpu),
    }


def _choice_json(choice: Choice) -> dict[str, object]:
    is_for_them = choice.assessment.installation.on_target
    return _assessment_json(choice.assessment) | {
        "command": install_command(choice.candidate) if is_for_them else None,
        "install": choice.candidate.install if is_for_them else {},
    }


def _assessment_json(assessment: Assessment) -> dict[str, object]:
    return {
        "pins": assessment.pins,
        "python": assessment.installation.python,
        "checked": assessment.is_checked,
        "faults": [asdict(fault) for fault in assessment.faults],
        "unfixed": [
            {"case": u.case, "severity": u.severity, "report": u.report.model_dump(mode="json")}
            for u in assessment.unfixed
        ],
        "slowdowns": assessment.slowdowns,
        "measured": sorted(assessment.measured),
        "controlled": sorted(assessment.controlled),
        "simulated": sorted(assessment.simulated),
        "unknown": sorted(assessment.unknown),
    }
