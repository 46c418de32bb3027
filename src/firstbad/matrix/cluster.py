"""`matrix --scheduler`: the same units of work, handed to Dask. All scheduling is Dask's."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from firstbad import __version__
from firstbad.config.case import Case
from firstbad.config.matrix import Matrix
from firstbad.envs.planner import Planner
from firstbad.errors import HarnessError, UsageError
from firstbad.files import digest
from firstbad.matrix.parcel import Parcel
from firstbad.matrix.units import LocalRunner, OnRecord, Unit
from firstbad.results.cells import Record
from firstbad.results.facts import Comparison, HostLinks
from firstbad.testing.context import Context
from firstbad.testing.tester import UvTester

try:
    import distributed
except ImportError:
    raise HarnessError('--scheduler needs Dask: `pip install ".[dask]"` in a clone') from None

CONNECT_SECONDS = 10
WORKER_SECONDS = 120


def refuse_projects(cases: Sequence[Case]) -> None:
    if names := [case.name for case in cases if case.checkouts]:
        raise UsageError(
            f"--scheduler: {', '.join(names)} must run in a copy of this project, which a "
            "cluster's workers cannot see; use --shard K/N on machines that each have a checkout"
        )


class ClusterRunner:
    def __init__(self, address: str, planner: Planner, *, rerun: bool) -> None:
        self._planner = planner
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except ValueError as error:
            raise UsageError(
                f"--scheduler: expected an address like tcp://HOST:8786: {error}"
            ) from None
        except (OSError, RuntimeError):
            raise HarnessError(
                f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
            ) from None
        self._run = (str(self._client.id), rerun)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def run(self, units: Sequence[Unit], on_record: OnRecord) -> None:
        parcels = _parcels(units)
        tasks = [_Task(self._planner, [unit], parcels, self._run) for unit in units]
        # A unit's records arrive whole or not at all, so one that Dask retries is not doubled.
        for text in self._gather([task.judge for task in tasks]):
            on_record(Record.model_validate_json(text))

    def compare(self, before: Unit, after: Unit) -> Comparison | None:
        """As one task, so that both sides run on the same worker."""
        task = _Task(self._planner, [before, after], _parcels([before]), self._run)
        found = list(self._gather([task.compare]))
        return Comparison.model_validate_json(found[0]) if found else None

    def _gather(self, jobs: Sequence[Callable[[], list[str]]]) -> Iterator[str]:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
            futures = [self._client.submit(job, pure=False) for job in jobs]
            for future in distributed.as_completed(futures, loop=self._client.loop):
                yield from future.result()
        except (distributed.KilledWorker, distributed.CancelledError, TimeoutError) as error:
            raise HarnessError(
                f"the cluster could not finish ({error}); check its workers, then run it again"
            ) from None


def _parcels(units: Sequence[Unit]) -> dict[str, Parcel]:
    cases = {case.name: case for unit in units for case in unit.cases}
    return {name: Parcel.of(case) for name, case in cases.items()}


class _Task:
    """All that a worker needs, in one object, which Dask passes through without looking inside."""

    def __init__(
        self, planner: Planner, units: list[Unit], parcels: dict[str, Parcel], run: tuple[str, bool]
    ) -> None:
        """The units all have the same cases."""
        self.parcels = [parcels[case.name] for case in units[0].cases]
        self.matrix: Matrix | None = planner.matrix
        pins = {pin for unit in units for pin in unit.pins.items()}
        self.links: list[HostLinks] = [h for h in planner.links if h.links[0].pins.items() & pins]
        self.units, self.run, self.version = units, run, __version__

    def judge(self) -> list[str]:
        records: list[Record] = []
        with self._on_worker() as (runner, units):
            runner.run(units, records.append)
        name = str(distributed.get_worker().name)
        worker = digest(name)[:8] if "://" in name else name  # By default it is the address.
        return [r.model_copy(update={"worker": worker}).model_dump_json() for r in records]

    def compare(self) -> list[str]:
        with self._on_worker() as (runner, units):
            comparison = runner.compare(*units)
        return [comparison.model_dump_json()] if comparison else []

    @contextmanager
    def _on_worker(self) -> Iterator[tuple[LocalRunner, list[Unit]]]:
        """A worker plans for its own platform, and keeps its own cache."""
        if self.version != __version__:
            raise HarnessError(f"a worker has firstbad {__version__}; install {self.version} there")
        context, tester = _worker_tools(*self.run)
        planner = Planner(self.matrix, context.index, context.machine.platform, self.links)
        with tempfile.TemporaryDirectory(prefix="firstbad-") as folder:
            cases = [
                parcel.unpack(case, Path(folder, case.name))
                for parcel, case in zip(self.parcels, self.units[0].cases, strict=True)
            ]
            units = [replace(unit, cases=cases) for unit in self.units]
            yield LocalRunner(context, tester, planner), units


_tools: dict[str, tuple[Context, UvTester]] = {}  # for each client
_lock = threading.Lock()


def _worker_tools(client: str, rerun: bool) -> tuple[Context, UvTester]:
    """A run's tasks on one worker share a context, and so its limits on cores and the GPU."""
    with _lock:
        if client not in _tools:
            for other, (context, _) in list(_tools.items()):
                context.supervisors.dismiss_idle()
                if context.supervisors.closed:
                    context.cache.close()
                    del _tools[other]
            context = Context(lambda _: None, rerun=rerun)
            _tools[client] = context, UvTester(context)
        return _tools[client]
