"""What can be told of a program without running it."""

import ast
import builtins
import warnings
from collections import Counter
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def unparse(module: ast.Module) -> str:
    """With a blank line after the imports, and around each definition."""
    text, before = "", None
    for statement in module.body:
        ends_imports = isinstance(before, Import) and not isinstance(statement, Import)
        is_set_apart = isinstance(before, Definition) or isinstance(statement, Definition)
        text += "\n" if before and (ends_imports or is_set_apart) else ""
        text += ast.unparse(ast.fix_missing_locations(statement)).strip("\n") + "\n"
        before = statement
    return text


def compiles(source: str) -> bool:
    """More than parsing: a `return` outside a function parses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "candidate", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


def count_lines(source: str) -> int:
    return sum(bool(line.strip()) for line in source.split("\n"))


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly within a node."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    for owner in (node, *clauses):
        for name in ("body", "orelse", "finalbody"):
            if block := getattr(owner, name, None):
                yield block


def names_read(node: ast.AST) -> Counter[str]:
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return Counter(name.id for name in names if not isinstance(name.ctx, ast.Store))


def names_bound(node: ast.AST) -> set[str]:
    """In any scope."""
    names = set()
    for each in ast.walk(node):
        match each:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.alias():
                names.add(each.asname or each.name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(own := getattr(each, "name", None), str):
                names.add(own)  # a definition, an `except`, a pattern or a type parameter
    return names


def names_unbound(node: ast.AST) -> set[str]:
    return names_read(node).keys() - names_bound(node) - vars(builtins).keys()


def words(node: ast.AST) -> Counter[str]:
    """Its names and literals. Removing a part of a program never adds one."""
    found: Counter[str] = Counter()
    for each in ast.walk(node):
        match each:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.alias(name=word):
                found[word] += 1
            case ast.Constant(value=value):
                found[repr(value)] += 1
    return found
