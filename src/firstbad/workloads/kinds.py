"""Which kind of workload a case is."""

from firstbad.config.case import Case
from firstbad.workloads.command import Command
from firstbad.workloads.notebook import Notebook
from firstbad.workloads.script import Script
from firstbad.workloads.workload import Workload


def workload_of(case: Case) -> Workload:
    if case.invocation.command:
        return Command(case)
    return Script(case) if case.invocation.cells is None else Notebook(case)
