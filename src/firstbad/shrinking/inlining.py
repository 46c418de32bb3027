"""Put the body of a function that is called only once in the place of the call."""

import ast
from collections.abc import Iterator

from firstbad.shrinking import syntax
from firstbad.shrinking.statements import Offer

_Caller = ast.Expr | ast.Assign | ast.Return


def inline_functions(program: str, offer: Offer) -> None:
    for name in [each.name for each in _functions(syntax.parse(program))]:
        module = syntax.parse(program)
        if _inline(module, name) and offer(syntax.unparse(module)):
            program = syntax.unparse(module)


def _functions(module: ast.Module) -> list[ast.FunctionDef]:
    plain = (each for each in module.body if isinstance(each, ast.FunctionDef))
    return [function for function in plain if not function.decorator_list]


def _inline(module: ast.Module, name: str) -> bool:
    functions = [function for function in _functions(module) if function.name == name]
    if len(functions) != 1 or syntax.names_read(module)[name] != 1:
        return False
    (function,) = functions
    module.body.remove(function)
    for block, caller, call in _calls(module, name):
        arguments = _as_assignments(function.args, call)
        if arguments is None:
            return False
        *body, last = function.body
        if isinstance(last, ast.Return) and last.value:
            caller.value, last = last.value, caller
        at = block.index(caller)
        block[at : at + 1] = [*arguments, *body, *filter(_does_something, [last])]
        return True
    return False


def _calls(node: ast.AST, name: str) -> Iterator[tuple[list[ast.stmt], _Caller, ast.Call]]:
    for block in syntax.blocks(node):
        for statement in block:
            if isinstance(statement, _Caller):
                call = statement.value
                if isinstance(call, ast.Call) and ast.unparse(call.func) == name:
                    yield block, statement, call
            yield from _calls(statement, name)


def _as_assignments(parameters: ast.arguments, call: ast.Call) -> list[ast.stmt] | None:
    """None where a star hides which argument goes to which parameter."""
    has_star = any(isinstance(each, ast.Starred) for each in call.args)
    if has_star or parameters.vararg or parameters.kwarg:
        return None
    positional = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
    named = [each.arg for each in parameters.kwonlyargs]
    values: dict[str | None, ast.expr | None] = dict.fromkeys([*positional, *named])
    values |= zip(positional[::-1], parameters.defaults[::-1], strict=False)
    values |= zip(named, parameters.kw_defaults, strict=True)
    values |= zip(positional, call.args, strict=False)
    values |= {keyword.arg: keyword.value for keyword in call.keywords}
    assignments: list[ast.stmt] = []
    for name, value in values.items():
        if name is None or value is None:
            return None
        assignments.append(ast.Assign([ast.Name(name, ast.Store())], value))
    return list(filter(_does_something, assignments))


def _does_something(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Name(target)], ast.Name(value)):
            return target != value
    return True
