"""Shrink within statements, with pysource-minimize: arguments, items, wrappers and branches."""

import contextlib
import re

from pysource_minimize import CouldNotMinimize, minimize

from firstbad.shrinking import syntax
from firstbad.shrinking.statements import Offer

_DELETES_A_TREE = re.compile(r"\brmtree\b|\brm['\", ]+-\w*[rR]")


def deletes_folders(program: str) -> bool:
    """There, to shrink `rmtree(data / "old")` could be to run `rmtree(data)`."""
    return bool(_DELETES_A_TREE.search(program))


def shrink_expressions(program: str, offer: Offer) -> None:
    known = syntax.words(syntax.parse(program))

    def only_removes(candidate: str) -> bool:
        """The reducer also renames, and tries other literals. That is slow, and hard to read."""
        nonlocal known
        if not syntax.compiles(candidate):
            return False
        module = syntax.parse(candidate)
        words = syntax.words(module)
        if not (words <= known and offer(syntax.unparse(module))):
            return False
        known = words
        return True

    if not deletes_folders(program):
        with contextlib.suppress(CouldNotMinimize):  # It cannot read back what it has written.
            minimize(program, only_removes, retries=0, compilable=False)
