"""One line of shell that builds a result's environment and runs its case there."""

import fnmatch
import os
import shlex

from firstbad.results.store import profile_path
from firstbad.testing.results import Result
from firstbad.workloads.execute import declared_variables
from firstbad.workloads.kinds import workload_of
from firstbad.workloads.overlay import PROFILE_VARIABLE


def command_for(result: Result, folder: str) -> str:
    resolution, settings = result.resolution, result.spec.setup.settings
    steps = [["uv", "venv", "-p", result.spec.target.python, folder]]
    if resolution.pins:
        pins = map(resolution.requirement, resolution.pins)
        steps.append(["uv", "pip", "install", "-p", folder, "--no-deps", *pins])
    for project in (local.project for local in result.case.local if local.project.is_package):
        where = os.path.join(".", os.path.relpath(project.folder))
        steps.append(["uv", "pip", "install", "-p", folder, "--no-deps", "-e", where])
    variables = declared_variables(result.case, settings)
    if simulation := result.spec.setup.simulation:
        built = f"{folder}/simulator"
        steps.append([f"{folder}/bin/python", f"{simulation.simulator.folder}/build.py", built])
        profile = f"results/{profile_path(simulation.axis, str(simulation.version))}"
        variables |= {"PYTHONPATH": built, PROFILE_VARIABLE: profile}
    unset = {name for pattern in settings.unset for name in fnmatch.filter(os.environ, pattern)}
    changes = [word for name in sorted(unset - variables.keys()) for word in ("-u", name)]
    changes += [f"{name}={value}" for name, value in variables.items()]
    run = workload_of(result.case).reproduce(folder, variables)
    steps.append(["env", *changes, *run] if changes else run)
    return " && ".join(map(shlex.join, steps))
