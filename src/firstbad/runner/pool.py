"""firstbad's side of the supervisors: a pool that any thread can hand a job."""

import contextlib
import json
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

from firstbad.errors import HarnessError
from firstbad.runner import cancellation
from firstbad.runner.protocol import Job, Observation
from firstbad.runner.tree import kill_abandoned

_HOME = str(Path(__file__).parents[2])
_START = (
    f"import sys; sys.path.append({_HOME!r}); from firstbad.runner.supervisor import serve; serve()"
)


class SupervisorPool:
    def __init__(self, start: str = _START) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._all: list[subprocess.Popen[str]] = []
        self._idle: list[subprocess.Popen[str]] = []
        self.closed = False

    def run(self, job: Job) -> Observation:
        supervisor = self._take()
        assert supervisor.stdin and supervisor.stdout
        started: set[tuple[int, float]] = set()
        try:
            # A case that is killed cannot clean up, and may leave a lock that spoils later runs.
            stop, is_case = partial(_hang_up, supervisor), bool(job.notes)
            with cancellation.current().stopping_by(stop, may_finish=is_case):
                print(json.dumps(vars(job)), file=supervisor.stdin, flush=True)
                while "started" in (answer := json.loads(supervisor.stdout.readline())):
                    started.update((pid, moment) for pid, moment in answer["started"])
        except cancellation.Cancelled:
            with self._lock:
                self._all = [other for other in self._all if other is not supervisor]
            _dismiss([supervisor])
            raise
        except (OSError, ValueError):
            if not self.closed:
                kill_abandoned(job.token, started)
            raise HarnessError(
                "the process that watches a case was ended from outside; run the command again"
            ) from None
        with self._lock:
            self._idle.append(supervisor)
        if "error" in answer:
            raise HarnessError(
                f"could not start {job.command[0]}: {answer['error']}; check that the cache folder "
                "allows programs to run, and that memory and disk are not full"
            )
        return Observation(**answer)

    def dismiss_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
            self._all = [supervisor for supervisor in self._all if supervisor not in idle]
        _dismiss(idle)

    def close(self) -> None:
        """Stop every job, and return when its processes are gone."""
        with self._lock:
            self.closed = True
        _dismiss(self._all)

    def _take(self) -> subprocess.Popen[str]:
        with self._lock:
            if self.closed:
                raise HarnessError("the run was stopped")
            if self._idle:
                return self._idle.pop()
            supervisor = subprocess.Popen(
                [sys.executable, "-P", "-c", self._start],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            self._all.append(supervisor)
            return supervisor


def _hang_up(supervisor: subprocess.Popen[str]) -> None:
    """It then kills its job, and exits."""
    assert supervisor.stdin
    with contextlib.suppress(OSError):
        supervisor.stdin.close()


def _dismiss(supervisors: list[subprocess.Popen[str]]) -> None:
    for supervisor in supervisors:
        _hang_up(supervisor)
    for supervisor in supervisors:
        assert supervisor.stdout
        supervisor.stdout.close()  # It may be part-way through an answer that nobody reads.
        supervisor.wait()
