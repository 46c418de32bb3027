"""The live line at the foot of a terminal: what is happening, and for how long it has run.

The engine says what it is doing through the `activity` logger, which nothing else listens to.
"""

import contextlib
import logging
import time

from rich.console import Console
from rich.live import Live
from rich.text import Text

from firstbad.report.escape import one_line

FRAMES = "|/-\\"
FRAMES_PER_SECOND = 4
MARGIN = 3  # The terminal echoes ^C after the line, and a line that wraps is not fully erased.


class StatusLine(logging.Handler):
    def __init__(self, activity: str) -> None:
        super().__init__()
        self._activity, self._start = activity, time.monotonic()
        self._console = Console(stderr=True)
        self._live = Live(
            get_renderable=self._render,
            console=self._console,
            refresh_per_second=FRAMES_PER_SECOND,
            transient=True,
            redirect_stdout=False,
        )

    def start(self) -> None:
        logger = logging.getLogger("firstbad.activity")
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)
        self._live.start(refresh=True)
        self._console.show_cursor(True)  # Or Ctrl-Z and SIGKILL would leave the shell without one.

    def stop(self) -> None:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            self._live.stop()

    def print_above(self, line: Text) -> None:
        self._console.print(line, soft_wrap=True)

    def emit(self, record: logging.LogRecord) -> None:
        self._activity = one_line(record.getMessage())

    def _render(self) -> Text:
        elapsed = time.monotonic() - self._start
        frame = FRAMES[int(elapsed * FRAMES_PER_SECOND) % len(FRAMES)]
        minutes, seconds = divmod(int(elapsed), 60)
        line = Text.assemble((f"{frame} {minutes}:{seconds:02} ", "cyan"), self._activity)
        line.truncate(max(1, self._console.width - MARGIN), overflow="crop")
        return line
