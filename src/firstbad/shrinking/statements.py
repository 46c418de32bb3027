"""Delete whole statements. This does most of the shrinking, in few runs."""

import ast
from collections.abc import Callable

from firstbad.shrinking import syntax

Offer = Callable[[str], bool]  # says whether a program still shows the bug


def delete_statements(program: str, offer: Offer) -> None:
    module = syntax.parse(program)

    def keep_only(block: list[ast.stmt], kept: list[ast.stmt]) -> bool:
        before = block[:]
        block[:] = kept
        if not offer(syntax.unparse(module)):
            # An `else` can go with its last statement, but most blocks need something.
            block[:] = kept or [ast.Pass()]
            if kept or isinstance(before[0], ast.Pass) or not offer(syntax.unparse(module)):
                block[:] = before
        return block != before

    def shrink(block: list[ast.stmt]) -> None:
        size, length = len(block), len(block)
        while size:
            # Backwards, so that the use of a name goes before its definition.
            for stop in range(len(block), 0, -size):
                keep_only(block, block[: max(0, stop - size)] + block[stop:])
            size = 0 if size == 1 else (size + 1) // 2
        if len(block) < length:
            drop_unused()
        for statement in block[::-1]:
            for inner in syntax.blocks(statement):
                if statement in block:
                    shrink(inner)

    def drop_unused() -> None:
        if (used := _without_unused(module.body)) and used != module.body:
            keep_only(module.body, used)

    drop_unused()
    shrink(module.body)


def _without_unused(body: list[ast.stmt]) -> list[ast.stmt]:
    """Without the definitions that nothing uses. A guess, since they can have side effects."""
    defined = {statement: _defines(statement) for statement in body}
    kept = {statement for statement in body if not defined[statement]}
    waiting = list(kept)
    while waiting:
        read = syntax.names_read(waiting.pop())
        needed = [each for each in body if each not in kept and not defined[each].isdisjoint(read)]
        kept.update(needed)
        waiting += needed
    return [statement for statement in body if statement in kept]


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, syntax.Definition):
        return {statement.name}
    if isinstance(statement, syntax.Import | ast.Assign | ast.AnnAssign):
        return syntax.names_bound(statement) - {"*"}
    return set()
