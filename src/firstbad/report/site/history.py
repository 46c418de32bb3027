"""Since which release each fault has been there, in words and as a timeline."""

from itertools import pairwise

from firstbad.model.revisions import order
from firstbad.model.runs import FAILURES
from firstbad.report import words
from firstbad.report.site.addresses import case_page
from firstbad.report.site.catalog import Catalog
from firstbad.report.site.marks import UNFIXED, Mark
from firstbad.report.site.overview import Column, Overview
from firstbad.report.site.runs import Runs, Stretch, stretches

NOTHING_KNOWN = Mark("unknown", "", "nothing known")


class History:
    def __init__(self, catalog: Catalog, runs: Runs, overview: Overview) -> None:
        self._catalog, self._runs = catalog, runs
        self._has_gpu = bool(overview.columns)
        with_gpu = [column for column in overview.columns if catalog.summary.has_gpu(column.pins)]
        self._usual = [column for column in with_gpu if column.is_usual]
        self._loading = [column for column in with_gpu if not column.warning]

    def since(self, case: str) -> list[str]:
        """Sentences, of which the first can stand alone."""
        if explained := self._catalog.summary.diagnostics.get(case):
            return [f"No fault of its own: it helps to explain {explained}."]
        return self._on_target(case) if self._has_gpu else self._in_runs(case)

    def timeline(self, case: str) -> list[Stretch]:
        versions: dict[str, dict[Mark, str]] = {}
        for column in self._usual:
            entry = column.loading if column.warning else column.entries.get(case, [None])[0]
            mark, link = (entry.mark, entry.link) if entry else (NOTHING_KNOWN, case_page(case))
            versions.setdefault(self._lead(column), {})[mark] = link
        return list(stretches(versions))

    def _in_runs(self, case: str) -> list[str]:
        if changes := self._runs.changes(control=False, case=case):
            newest = changes[0]
            what = {"regression": "Broken since", "fix": "Fixed in"}.get(newest.kind, "Changed in")
            what = f"{words.ratio(newest.metric)} since" if newest.metric else what
            where = f", on {newest.simulator}" if newest.simulator else ""
            return [
                f"{what} {self._catalog.name(newest.package, newest.after)} {newest.after}{where}."
            ]
        timelines = self._runs.timelines[case]
        verdicts = {m.verdict for _, each in timelines for stretch in each for m in stretch.marks}
        if verdicts.isdisjoint(FAILURES):
            return ["It has not failed in any run." if verdicts else "It has not been run."]
        return ["It fails, and no release has been found at which that began."]

    def _on_target(self, case: str) -> list[str]:
        usual = [column for column in self._usual if not column.warning]
        anywhere = [column for column in self._loading if column.fails(case)]
        failing = [column for column in usual if column.fails(case)]
        changes = self._runs.changes(control=False, case=case)
        if not anywhere and any(change.metric for change in changes):
            return self._in_runs(case)
        if not anywhere:
            return [f"No release is known to have this fault on {self._catalog.target}."]
        if not failing:
            pairs = words.names([self._catalog.named(column.pins) for column in anywhere])
            return [f"Known only with {pairs}.", self._evidence(case, anywhere)]
        # Where it worked in between, the reader is after the last time that it broke.
        breaks = [
            c for before, c in pairwise(usual) if c.fails(case) and _is_sound(before.mark(case))
        ]
        first, last = breaks[-1] if breaks else failing[0], failing[-1]
        after = usual[usual.index(last) + 1 :]
        opening = ("Broke in" if after else "Broken since") if breaks else "First seen in"
        earlier, ours = failing[: failing.index(first)], failing[failing.index(first) :]
        sentences = [
            f"{opening} {self._catalog.named(first.pins)}.",
            self._ending(case, last, after, is_first=last is first),
            self._evidence(case, ours),
        ]
        if earlier:
            named, kinds = self._catalog.named(earlier[-1].pins), _kinds(case, earlier)
            sentences.append(f"It also failed earlier, up to {named} ({kinds}).")
        elif order(self._lead(anywhere[0])) < order(self._lead(first)):
            named = self._catalog.named(anywhere[0].pins)
            sentences.append(f"It also applies to less usual pairs, back to {named}.")
        return sentences

    def _ending(self, case: str, last: Column, after: list[Column], *, is_first: bool) -> str:
        named = self._catalog.named(last.pins)
        if not after:
            return f"It is still there in {named}, the newest pair that loads."
        seen = "" if is_first else f"Last seen in {named}. "
        mark = after[0].mark(case)
        if mark and mark.verdict == UNFIXED:
            return f"{seen}No fix is known, so later releases may still have it."
        if mark and _is_sound(mark):
            return f"It no longer shows in {self._catalog.named(after[0].pins)} ({mark.basis})."
        return f"{seen}It is not known in later releases."

    def _evidence(self, case: str, failing: list[Column]) -> str:
        is_measured = any(mark.is_real for mark in _failures(case, failing))
        caveat = "" if is_measured else f" It has not been measured here on {self._catalog.target}."
        return f"The evidence: {_kinds(case, failing)}.{caveat}"

    def _lead(self, column: Column) -> str:
        return column.pins[self._catalog.summary.lead]


def _is_sound(mark: Mark | None) -> bool:
    return mark is not None and mark.verdict in ("pass", words.RAN)


def _failures(case: str, columns: list[Column]) -> list[Mark]:
    marks = (entry.mark for column in columns for entry in column.entries[case])
    return [mark for mark in marks if mark.verdict in FAILURES]


def _kinds(case: str, columns: list[Column]) -> str:
    return "; ".join(dict.fromkeys(mark.basis for mark in _failures(case, columns)))
