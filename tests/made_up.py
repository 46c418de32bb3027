"""Results that were never run, for the tests of what is made of results."""

import json

import pytest

from firstbad.advice.adviser import Adviser
from firstbad.advice.summarise import summarise
from firstbad.advice.summary import Summary
from firstbad.config.project import Project
from firstbad.model.machine import Machine
from firstbad.results.cells import Record
from firstbad.results.facts import Lock
from firstbad.results.findings import load_findings
from firstbad.results.store import Store

LINUX = Machine(platform="linux-x86_64", os="Debian 12", chip="x86")
MAC = Machine(platform="macos-arm64", os="macOS 14.1", chip="Apple M1", gpu="Apple M1")
PLACED = "every op was placed and compiled"
PLUGIN = "[packages.plug]\ngpu = true"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def report(verdict, lib="*", **fields):
    pins = {"lib": lib, "plug": "1.0"}
    return {"verdict": verdict, "pins": pins, "source": "a forum"} | fields


class Results:
    """A project with a library, its GPU plugin, and results that were never run."""

    def __init__(self, folder, top="", **more_axes):
        self.folder, self.store = folder, Store(folder.path / "results")
        self.more_pins = {axis: versions[0] for axis, versions in more_axes.items()}
        top += '\ntarget = "macos-arm64"'
        folder.matrix(PLUGIN, top, lib=["1.0", "2.0"], plug=["none", "1.0"], **more_axes)
        self.case("fit")

    def case(self, name, **knowledge):
        lines = "".join(f"# {key.replace('_', '-')} = {toml(v)}\n" for key, v in knowledge.items())
        self.folder.write(f"cases/{name}.py", f"# /// script\n# [tool.firstbad]\n{lines}# ///\n")

    def save(self, lib, plug, verdict, machine, case="fit", python="3.9.18", **fields):
        revision = next(c.revision for c in Project(self.folder.path).cases() if c.name == case)
        record = Record(
            case=case,
            pins={"lib": lib, "plug": plug} | self.more_pins,
            verdict=verdict,
            platform=machine.platform,
            machine=machine,
            python=python,
            revision=revision,
            runs=2,
            date="2024-01-01",
            **fields,
        )
        self.store.save(record)

    def control(self, lib, verdict, **fields):
        self.save(lib, "none", verdict, LINUX, stand_in=True, installed_as={"lib": "cpu"}, **fields)

    def simulate(self, lib, verdict, **fields):
        failure = {"reason": "no compiler", "signature": "NotFoundError"}
        defaults = {"reason": PLACED} if verdict == "pass" else failure
        defaults |= {"evidence": "simulated", "simulator": "simulated Metal", "stand_in": True}
        self.save(lib, "1.0", verdict, LINUX, installed_as={"lib": "cpu"}, **defaults | fields)

    def measure(self, lib, verdict, **fields):
        self.save(lib, "1.0", verdict, MAC, **fields)

    def lock(self, lib, python="3.9", **fields):
        pins = {"lib": lib, "plug": "1.0"}
        defaults = {"install": pins | {"dep": python}}
        self.store.save(Lock(pins=pins, platform="macos-arm64", python=python, **defaults | fields))

    def findings(self):
        return load_findings(Project(self.folder.path), pytest.fail)

    def adviser(self):
        text = summarise(self.findings()).model_dump_json(exclude_none=True)  # as it is shipped
        return Adviser(Summary.model_validate(json.loads(text)))

    def assess(self, lib, **others):
        return self.adviser().assess({"lib": lib, "plug": "1.0"} | others)

    def faults(self, lib, **others):
        return [(fault.case, fault.basis) for fault in self.assess(lib, **others).faults]


def add_regression(results):
    """The release that repairs the CPU breaks the simulated device."""
    results.case("sort", simulate=False)
    for lib, on_cpu, on_device in [("1.0", "crash", "pass"), ("2.0", "pass", "crash")]:
        results.control(lib, on_cpu)
        results.control(lib, "pass", case="sort")
        results.simulate(lib, on_device)
        results.simulate(lib, "not-run", case="sort", evidence="static", reason="inside a kernel")
    return results
