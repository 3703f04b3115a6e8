"""Finds the mistakes in a client file. It is only parsed, since it may import what only its pod has."""

import ast
import difflib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from seatrial.host.documents import read_text
from seatrial.model.connection import Connection, Protocol
from seatrial.workload.drivers import client_source

_REQUIRED = ("read_all", "write")

Function = ast.FunctionDef | ast.AsyncFunctionDef


def client_problems(file: Path, image: str) -> Iterator[str]:
    try:
        tree = ast.parse(read_text(file), file)
    except (SyntaxError, ValueError) as error:
        yield f"{file}:{getattr(error, 'lineno', None) or 1}: {error.args[0]}. A client file is Python."
        return
    contract, functions = _contract(), _functions_of(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for name in (name for name in _REQUIRED if name not in functions):
        yield f"The client file {file} needs a function {_heading(contract[name])}, outside any class."
    for name, function in functions.items():
        place = f"{file}:{function.lineno}"
        if name not in contract:
            alike = difflib.get_close_matches(name, contract.keys() - functions.keys(), n=1, cutoff=0.9)
            if alike and name not in used and not name.startswith("_"):
                yield f"{place}: Nothing uses {name}. Did you mean {alike[0]}?"
        elif not function.decorator_list and (problem := _unlike(function, contract[name])):
            yield f"{place}: {name} {problem}."
    yield from _missing_modules(tree, file, image)


@functools.cache
def _contract() -> dict[str, Function]:
    """The built-in clients declare it: their public functions are those that the client pod calls."""
    sources = (client_source(Connection(protocol=name, service="", port=0)) for name in get_args(Protocol))
    functions = (function for source in sources for function in _functions_of(ast.parse(source)).values())
    return {f.name: f for f in functions if not f.name.startswith("_") and _parameters(f)[:1] == ["target"]}


def _unlike(function: Function, model: Function) -> str:
    given, names, wanted = function.args, _parameters(function), _parameters(model)
    returns, body = ast.unparse(model.returns or ast.Constant(None)), list(_own_nodes(function))
    yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in body)
    if (
        isinstance(function, ast.AsyncFunctionDef)
        or (yields and returns == "None")  # its body would never run, so every write would seem to be acknowledged
        or len(names) - len(given.defaults) > len(wanted)
        or (len(names) < len(wanted) and not given.vararg)
        or None in given.kw_defaults
        or wanted[0] in names[1:]
    ):
        return f"cannot be called. Write def {_heading(model)}"
    answers = yields or any(isinstance(n, ast.Raise) or (isinstance(n, ast.Return) and n.value) for n in body)
    return "" if answers or "None" in returns else f"returns nothing. Return {returns.replace('Any', 'its answer')}"


def _missing_modules(tree: ast.Module, file: Path, image: str) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.level:
            yield f"{file}:{node.lineno}: a client file is sent to its pod alone. Copy what it imports into it."
        elif isinstance(node, ast.Import | ast.ImportFrom) and not image:
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [str(node.module)]
            for name in sorted({module.partition(".")[0] for module in modules} - sys.stdlib_module_names):
                advice = "Set the Connection's `image` to one that has it."
                yield f"{file}:{node.lineno}: the client's pod has no module {name}. {advice}"


def _functions_of(tree: ast.Module) -> dict[str, Function]:
    return {node.name: node for node in _own_nodes(tree) if isinstance(node, Function)}


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Without the insides of the functions and classes that it defines."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
            yield from _own_nodes(node)


def _parameters(function: Function) -> list[str]:
    return [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]


def _heading(function: Function) -> str:
    return f"{function.name}({', '.join(_parameters(function))})"
