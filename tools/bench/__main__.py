"""Usage: nox -s bench -- [search] [light] [tensorflow] [tiny] [help] [deadlocks] [scale]"""

import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from tools.bench import scenarios, searches

SCENARIOS = {
    "search": searches.tensorflow_search,
    "light": searches.light_search,
    "tensorflow": scenarios.tensorflow,
    "deadlocks": scenarios.deadlocks,
    "tiny": scenarios.tiny,
    "help": scenarios.start_up,
    "scale": scenarios.scale,
}

names = sys.argv[1:] or list(SCENARIOS)
if not set(names) <= set(SCENARIOS):
    sys.exit(__doc__)
rows = []
for name in names:
    with tempfile.TemporaryDirectory(prefix="firstbad-bench-") as folder:
        for work, ours, against, theirs, goal in SCENARIOS[name](Path(folder)):
            ratio = ours / theirs
            met = "" if goal is None else f"{goal:g}, {'met' if ratio <= goal else 'missed'}"
            rows.append([work, f"{ours:.2f}", against, f"{theirs:.2f}", f"{ratio:.2f}", met])
            print(*rows[-1], sep=" | ", file=sys.stderr)
headers = ["Work", "firstbad", "Against", "That", "Ratio", "Goal"]
print(tabulate(rows, headers, "github", disable_numparse=True))
