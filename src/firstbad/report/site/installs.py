"""The ways to install a combination: a short command, and a file of exact pins."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from firstbad.advice.assessment import Assessment
from firstbad.advice.summarise import from_lock
from firstbad.advice.summary import Candidate
from firstbad.model.revisions import Pins, order, pins_order, series
from firstbad.report.commands import install_command
from firstbad.report.site.addresses import pins_file
from firstbad.report.site.catalog import Catalog
from firstbad.results.facts import Lock


@dataclass(frozen=True)
class Installable:
    """One combination's locks, and what a reader should know before using them."""

    assessment: Assessment
    locks: list[Lock]  # by Python
    usual: Lock  # the one to show first


class Installs:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._matrix = catalog, catalog.findings.matrix
        self._locks: dict[object, list[Lock]] = defaultdict(list)
        for lock in sorted(catalog.findings.offers, key=lambda lock: order(lock.python)):
            self._locks[pins_order(lock.pins)].append(lock)

    def lock_of(self, candidate: Candidate) -> Lock | None:
        locks = self._locks.get(pins_order(candidate.pins), ())
        return next((x for x in locks if x.install and series(x.python) == candidate.python), None)

    def command(self, lock: Lock) -> str:
        """pip refuses pins that were overridden, unless it is given every one of them."""
        file = PurePosixPath(pins_file(lock)).name if lock.overridden else ""
        return install_command(from_lock(lock, self._matrix), file)

    def for_row(self, pins: Pins) -> list[Installable]:
        """The row's own pins, and the same with each plugin that only the target runs."""
        wanted = [pins]
        if self._matrix and list(pins) == list(self._matrix.axes):
            with_plugins = self._matrix.with_target_packages(pins)
            wanted += [with_plugins] if with_plugins != pins else []
        return [
            Installable(self._catalog.assess(each), locks, self._usual(locks))
            for each in wanted
            if (locks := self._locks.get(pins_order(each)))
        ]

    def _usual(self, locks: list[Lock]) -> Lock:
        """For the default Python, or else the newest on which it installs."""
        default = self._catalog.summary.python
        return max(reversed(locks), key=lambda x: (not x.reason, series(x.python) == default))
