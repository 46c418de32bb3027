"""After the declared cells: run whatever makes a change more exact or more certain."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from firstbad.model.revisions import Pins, label, pins_order
from firstbad.results.cells import Cell
from firstbad.results.steps import Step, comparable, find_steps
from firstbad.search.flaky import Tally, passes_needed

MOST_CONFIRMING_RUNS = 40

Need = tuple[Pins, list[str], int | None]  # a combination, its cases, and how many runs of each


def settle(
    evidence: Callable[[], Sequence[Cell]],
    is_open: Callable[[Pins, str], bool],
    measure: Callable[[list[Need]], object],
) -> None:
    """`is_open` says whether a case may be, and has not been, judged in a combination."""
    tried: set[tuple[str, str, int | None]] = set()
    while True:
        wanted: dict[tuple[str, int | None], Need] = {}
        for step in (step for group in comparable(evidence()) for step in find_steps(group)):
            case = step.after.case
            between = [(pins, None) for pins in _mixtures(step) if is_open(pins, case)]
            for pins, runs in [*between, *_confirmations(step)]:
                if (label(pins), case, runs) not in tried:
                    tried.add((label(pins), case, runs))
                    wanted.setdefault((label(pins), runs), (pins, [], runs))[1].append(case)
        if not wanted:
            return
        measure(sorted(wanted.values(), key=lambda need: pins_order(need[0])))


def _mixtures(step: Step) -> Iterator[Pins]:
    """Where several axes moved at once: every way to move only some of them."""
    for versions in itertools.product(*step.moved.values()):
        pins = step.before.pins | dict(zip(step.moved, versions, strict=True))
        if pins not in (step.before.pins, step.after.pins):
            yield pins


def _confirmations(step: Step) -> Iterator[tuple[Pins, int]]:
    """Beside an intermittent failure, a few passes may be luck."""
    if step.kind != "changed" and step.failing.is_intermittent:
        passing = step.before if step.kind == "regression" else step.after
        seen = Tally(step.failing.runs - step.failing.failures, step.failing.failures)
        if passing.runs < (runs := min(MOST_CONFIRMING_RUNS, passes_needed(seen, 0.001))):
            yield passing.pins, runs
