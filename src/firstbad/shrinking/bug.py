"""What makes a smaller program's failure the same bug, and not just some other difference."""

import ast
from dataclasses import dataclass, replace
from typing import Self

from firstbad.config.case import Case
from firstbad.files import digest
from firstbad.model.runs import Run
from firstbad.model.signatures import without_numbers
from firstbad.search.boundary import Side
from firstbad.shrinking import syntax
from firstbad.shrinking.sites import Site, exits, failing_site, library_function, sites
from firstbad.testing.oracles import Oracle
from firstbad.workloads.signature import steady


@dataclass(frozen=True)
class Bug:
    oracle: Oracle
    site: Site | None = None
    function: str = ""  # of the library, where the failure came from there
    says: str = ""  # the line of output that tells of a failure with no traceback
    exits: frozenset[str] = frozenset()  # any of these may have ended it, so all must stay
    is_reached: bool = False  # The good side runs the site too, and gets past it.

    @classmethod
    def seen_in(cls, case: Case, oracle: Oracle, passing: Run) -> Self:
        run = oracle.example
        site = failing_site(case, run)
        bug = cls(oracle, site, library_function(case, run))
        if site or run.exception or run.ended_by != "exit":
            return bug
        says = _last_words(case, run)
        return replace(
            bug,
            says="" if says == _last_words(case, passing) else says,
            exits=frozenset(() if case.invocation.bad_if else exits(case.syntax)),
        )

    def calibrated(self, case: Case, failing: Run, passing: Run) -> Self:
        """After the unshrunk program has been run as its candidates will be."""
        site = self.site or failing_site(case, failing)
        is_steady = library_function(case, failing) == self.function
        return replace(
            self,
            site=site,
            function=self.function if is_steady else "",
            is_reached=bool(site and _mark(site) in passing.log),
        )

    @property
    def hangs(self) -> bool:
        return self.oracle.example.verdict == "hang"

    def may_be_in(self, module: ast.Module) -> bool:
        """Whether it is worth a run."""
        has_site = self.site is None or bool(self._sites_in(module))
        return has_site and (not self.exits or self.exits <= exits(module))

    def shows_in(self, case: Case, run: Run) -> bool:
        # The oracle tells failures apart by their line numbers, which shrinking moves.
        unmoved = run.model_copy(update={"lines": self.oracle.example.lines})
        if self.oracle.judge(unmoved) is not Side.BAD:
            return False
        if self.site and not self._is_site(failing_site(case, run)):
            return False
        is_from_there = not self.function or library_function(case, run) == self.function
        return is_from_there and (not self.says or _last_words(case, run) == self.says)

    def marked(self, program: str) -> str:
        """For the good side: a program that says when it comes to the site."""
        module = syntax.parse(program)
        marks = {site.start: _mark(site) for site in self._sites_in(module)}
        for node in list(ast.walk(module)):
            for block in syntax.blocks(node) if isinstance(node, ast.stmt | ast.Module) else ():
                for statement in [each for each in block if each in marks]:
                    say = f"print({marks.pop(statement)!r}, file=__import__('sys').stderr)"
                    block.insert(block.index(statement), syntax.parse(say).body[0])
        return syntax.unparse(module)

    def was_passed(self, case: Case, failing: Run, passing: Run) -> bool:
        """Whether the good side got through what failed, and did not just go around it."""
        site = failing_site(case, failing)
        return not self.is_reached or bool(site and _mark(site) in passing.log)

    def _sites_in(self, module: ast.Module) -> list[Site]:
        return [site for site in sites(module, hangs=self.hangs) if self._is_site(site)]

    def _is_site(self, other: Site | None) -> bool:
        """A call that crashes may lose arguments. With less, a check would check something else."""
        if not (self.site and other):
            return False
        example = self.oracle.example
        is_check = example.verdict != "crash" or example.exception == "AssertionError"
        if is_check or self.site.text.startswith("if ") or not other.words:
            return other.text == self.site.text
        return other.words <= self.site.words


def _mark(site: Site) -> str:
    return f"firstbad reached {digest(site.text)}"


def _last_words(case: Case, run: Run) -> str:
    line = run.reason if case.invocation.bad_if else run.log.strip().rpartition("\n")[2]
    return without_numbers(steady(line))
