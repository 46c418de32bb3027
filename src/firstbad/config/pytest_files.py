"""Telling a file of tests from a script. Run as a script, it would pass and test nothing."""

import ast
import fnmatch

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_for_pytest(name: str, module: ast.Module) -> bool:
    tests = {node.name for node in module.body if isinstance(node, _DEFINITIONS) and _is_test(node)}
    statements = [node for node in module.body if not isinstance(node, _DEFINITIONS)]
    used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    if not tests or any(isinstance(node, ast.Assert) for node in statements):
        return False
    is_named_so = any(fnmatch.fnmatch(name, pattern) for pattern in ("test_*.py", "*_test.py"))
    starts_itself = any(map(_starts_something, statements))
    # A test that the file calls itself is just a function. A base class of tests is not called.
    is_called = tests <= used
    return not is_called and ((is_named_so and not _runs_a_runner(statements)) or not starts_itself)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        is_unittest = any(ast.unparse(base).endswith("TestCase") for base in node.bases)
        return (node.name.startswith("Test") or is_unittest) and any(map(_is_test, node.body))
    return isinstance(node, _DEFINITIONS) and node.name.startswith("test")


def _starts_something(statement: ast.stmt) -> bool:
    """Whether it calls a function for the call's own sake, or checks something."""
    return any(
        isinstance(node, ast.Assert | ast.Raise)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        for node in ast.walk(statement)
    )


def _runs_a_runner(statements: list[ast.stmt]) -> bool:
    """Whether it calls something like pytest.main even when it is imported."""
    plain = (each for each in statements if isinstance(each, ast.Expr | ast.Raise | ast.Assign))
    calls = (node for each in plain for node in ast.walk(each) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func).endswith("main") for call in calls)
