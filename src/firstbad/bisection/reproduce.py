"""One line of shell that builds a result's environment and runs its case there."""

import fnmatch
import os
import shlex

from firstbad.testing.results import Result
from firstbad.workloads.execute import declared_variables
from firstbad.workloads.script import Script


def command_for(result: Result, folder: str) -> str:
    resolution, settings = result.resolution, result.spec.setup.settings
    steps = [["uv", "venv", "-p", result.spec.target.python, folder]]
    if resolution.pins:
        pins = map(resolution.requirement, resolution.pins)
        steps.append(["uv", "pip", "install", "-p", folder, "--no-deps", *pins])
    variables = declared_variables(result.case, settings)
    unset = {name for pattern in settings.unset for name in fnmatch.filter(os.environ, pattern)}
    changes = [word for name in sorted(unset - variables.keys()) for word in ("-u", name)]
    changes += [f"{name}={value}" for name, value in variables.items()]
    run = Script(result.case).reproduce(f"{folder}/bin/python", variables)
    steps.append(["env", *changes, *run] if changes else run)
    return " && ".join(map(shlex.join, steps))
