"""How a verdict and its evidence are drawn, the same way on every page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from firstbad.advice.reports import applies
from firstbad.config.case import Case
from firstbad.config.knowledge import Report
from firstbad.model.runs import verdict_word
from firstbad.report import words
from firstbad.results.cells import Cell

UNFIXED = "unfixed"  # reported on earlier releases, with no known fix
SYMBOLS = {
    "unknown": "",
    "links": "○",
    "pass": "✓",
    words.RAN: "▷",
    UNFIXED: "?",
    "wrong": "≠",
    "crash": "✕",
    "hang": "∞",
    "no-install": "⊘",
    "no-load": "⊘",
    "not-run": "·",
}


@dataclass(frozen=True)
class Mark:
    verdict: str
    evidence: str
    word: str
    stand_in: bool = False
    outdated: bool = False
    contradicts: bool = False
    ratio: str = ""
    simulator: str = ""
    overruled: bool = False
    meaning: str = ""  # of a pass on that simulator
    virtual_gpu: bool = False

    @classmethod
    def plain(cls, verdict: str, evidence: str = "measured", **flags: Any) -> "Mark":
        return cls(verdict, evidence, verdict_word(verdict), **flags)

    @property
    def symbol(self) -> str:
        return SYMBOLS[self.verdict]

    @property
    def classes(self) -> str:
        flags = {
            "stand-in": self.stand_in or self.virtual_gpu,
            "simulated": self.simulator and self.evidence != "simulated",
            "old": self.outdated,
            "overruled": self.overruled,
            "contradicts": self.contradicts,
        }
        evidence = "" if self.verdict == "not-run" else self.evidence
        return " ".join(["mark", self.verdict, evidence, *(k for k, on in flags.items() if on)])

    @property
    def is_real(self) -> bool:
        is_imitation = self.stand_in or self.virtual_gpu or self.simulator
        return self.evidence == "measured" and not is_imitation

    @property
    def basis(self) -> str:
        """Its evidence, in words."""
        if self.simulator:
            return (
                f"{'inferred from' if self.evidence == 'inferred' else 'seen on'} {self.simulator}"
            )
        if self.evidence == "static":
            return "read from the wheels"
        place = (
            " on a stand-in" if self.stand_in else " on a virtual GPU" if self.virtual_gpu else ""
        )
        return words.basis(self.evidence) + place

    @property
    def text(self) -> str:
        if self.verdict == "not-run":
            return f"not run on {self.simulator}" if self.simulator else "not run"
        if self.verdict == UNFIXED:
            return f"{self.word}: no fix is known"
        if self.simulator:
            parts = [f"{self.word} on {self.simulator}"]
            parts += ["inferred"] if self.evidence == "inferred" else []
        else:
            parts = [*filter(None, [self.word, self.basis])]
        if self.meaning:
            parts.append(f"which is not a pass: {self.meaning.removesuffix('.')}")
        if self.overruled:
            parts.append("overruled by a result from the real device")
        if self.outdated:
            parts.append("from an older text of the case, or older settings")
        if self.contradicts:
            other = "report" if self.evidence == "measured" else "measurement"
            parts.append(f"contradicts a {other}")
        return ", ".join(parts)


def contradicted(cell: Cell, cases: Mapping[str, Case]) -> list[Report]:
    """Only the real thing, at full size, on the report's platform, can contradict it."""
    is_real = cell.is_judged and not (cell.stand_in or cell.machine.virtual_gpu or cell.outdated)
    if not is_real or cell.case not in cases or (cell.short and cell.verdict == "pass"):
        return []
    return [
        report
        for report in cases[cell.case].settings.reports
        if report.platform in (None, cell.platform)
        and report.verdict != cell.verdict
        and applies(report, cell.pins)
    ]


def mark_of(cell: Cell, cases: Mapping[str, Case]) -> Mark:
    if cell.simulator and cell.evidence != "static":
        return Mark(
            words.shown(cell.verdict, cell.simulator),
            cell.evidence,
            words.shown(cell.word, cell.simulator),
            outdated=cell.outdated,
            ratio=cell.ratio,
            simulator=cell.simulator,
            overruled=cell.overruled,
            meaning=cell.reason if cell.verdict == "pass" and cell.is_judged else "",
        )
    stand_in = cell.stand_in and cell.verdict != "not-run" and not cell.simulator
    return Mark(
        cell.verdict,
        cell.evidence,
        cell.word,
        stand_in=stand_in,
        outdated=cell.outdated,
        contradicts=bool(contradicted(cell, cases)),
        ratio=cell.ratio,
        virtual_gpu=cell.machine.virtual_gpu and cell.is_judged,
    )
