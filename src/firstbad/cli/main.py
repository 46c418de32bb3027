"""The entry point, and the one place where an error becomes a message and an exit status."""

import errno
import importlib
import io
import os
import signal
import sys

from firstbad.cli.arguments import parse
from firstbad.errors import FirstbadError, HarnessError
from firstbad.report.escape import printable

INTERRUPTED = 130


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parse(sys.argv[1:])
        status: int = importlib.import_module(f"firstbad.cli.commands.{arguments.command}").main(
            arguments
        )
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("firstbad: interrupted; the same command goes on from here", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as from `firstbad table | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except FirstbadError as error:
        return _report(error)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        step = (
            "the disk is full: free some space"
            if is_full
            else "check that path and its permissions"
        )
        return _report(HarnessError(f"{error}; {step}, then run it again"))
    except Exception:
        # Python's own status for this is 1, which would read as a finding.
        sys.excepthook(*sys.exc_info())
        return _report(HarnessError("that was a bug in firstbad; please report it with the above"))
    return status


def _interrupt(number: int, _: object) -> None:
    # Once only: nox follows Ctrl-C with SIGTERM, which must not cut the cleaning up short.
    for other in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(other, lambda *_: None)
    raise KeyboardInterrupt


def _report(error: FirstbadError) -> int:
    print(f"firstbad: error: {printable(str(error))}", file=sys.stderr)
    return error.exit_status
