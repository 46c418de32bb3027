"""What a contributed file must satisfy beyond being readable."""

import re
from collections.abc import Iterator

from firstbad.config.matrix import Matrix
from firstbad.model.revisions import ABSENT, order
from firstbad.model.runs import FAILURES, JUDGED
from firstbad.results.cells import TRIED, Record

_PRIVATE = re.compile(r"/(?:Users|home)/\w|://[^/\s\"]+:[^/\s\"]+@")


def problems(record: Record, matrix: Matrix | None) -> Iterator[str]:
    if found := _PRIVATE.search(record.model_dump_json()):
        yield f"holds a home folder or a credential, at {found[0][:7]!r}"
    if record.platform != record.machine.platform:
        yield "its platform is not its machine's"
    if record.evidence == "reported" or (record.evidence == "static" and record.verdict in JUDGED):
        yield f"a verdict of {record.verdict} cannot be {record.evidence} in results/"
    if record.evidence in TRIED and (record.evidence == "simulated") != bool(record.simulator):
        yield "a run is simulated if, and only if, it names a simulator"
    if record.measurement and (record.verdict, record.evidence) != ("pass", "measured"):
        yield "only a measured pass can have a time or a memory figure"
    if not record.is_judged:
        return
    if not record.failures <= record.runs > 0 or (record.verdict in FAILURES) != bool(
        record.failures
    ):
        yield "its counts of runs and failures do not fit its verdict"
    if record.verdict in FAILURES and not record.signature:
        yield "a failure needs a signature"
    for axis, version in record.pins.items():
        if record.simulator and (matrix is None or matrix.package(axis).simulator):
            continue  # Nothing is installed for a simulated axis.
        installed = record.installed.get(record.installed_as.get(axis, axis), ABSENT)
        if order(installed.partition("+")[0]) != order(version.partition("+")[0]):
            yield f"it is pinned to {axis} {version}, but {installed} was installed"
        is_real = version != ABSENT and not (record.stand_in and axis in record.installed_as)
        if matrix and is_real and not matrix.package(axis).runs_on(record.platform):
            yield f"{axis} cannot have run on {record.platform}"
