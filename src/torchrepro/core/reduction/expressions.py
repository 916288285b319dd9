"""Passes over expressions, parameters and sizes."""

import ast
from collections.abc import Iterator
from functools import partial

from torchrepro.core.reduction.syntax import (
    DEFINITIONS,
    Edit,
    imported,
    nodes,
    reads,
    replace,
    written,
)


def values_in(tree: ast.Module) -> list[ast.expr]:
    """The expressions whose value is used, outermost first. Callees and modules are none."""
    modules = imported(tree)
    others: set[ast.AST] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            others.add(node.func)
        elif isinstance(node, ast.JoinedStr | ast.pattern):
            others.update(set(ast.walk(node)) - {node})
        elif isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
            others.update(ast.walk(node.annotation))
    return [
        node
        for node in nodes(tree, ast.expr)
        if node not in others
        and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        and not isinstance(node, ast.Starred | ast.Slice)
        and not (isinstance(node, ast.Name | ast.Attribute) and _root(node) in modules)
    ]


def _root(node: ast.expr) -> str | None:
    return _root(node.value) if isinstance(node, ast.Attribute) else getattr(node, "id", None)


def drop_items(tree: ast.Module) -> Iterator[Edit]:
    """Leave out an element, an argument, a decorator, a base class or an annotation."""
    for node in ast.walk(tree):
        items: list[ast.AST] = []
        if isinstance(node, ast.List | ast.Tuple) and len(node.elts) > 1:
            items += node.elts
        elif isinstance(node, ast.Call):
            items += [*node.keywords, *node.args[1:]]
        elif isinstance(node, ast.Import | ast.ImportFrom) and len(node.names) > 1:
            items += node.names
        elif isinstance(node, ast.Dict):
            yield from (partial(_drop_entry, node, index) for index in range(len(node.keys)))
        elif isinstance(node, DEFINITIONS):
            items += [*node.decorator_list, *getattr(node, "bases", ())]
        for item in reversed(items):
            yield partial(replace, node, item, [])
        for field in ("annotation", "returns"):
            if getattr(node, field, None) and not isinstance(node, ast.AnnAssign):
                yield partial(setattr, node, field, None)


def _drop_entry(table: ast.Dict, index: int) -> None:
    del table.keys[index], table.values[index]


def drop_parameters(tree: ast.Module) -> Iterator[Edit]:
    """Leave out one that is never read, and what the callers give for it."""
    owners = {one: owner for owner in nodes(tree, ast.ClassDef) for one in owner.body}
    for function in nodes(tree, ast.FunctionDef):
        is_method = function in owners
        name = owners[function].name if function.name == "__init__" and is_method else function.name
        for index, parameter in enumerate(function.args.args[is_method:]):
            if not reads(function, parameter.arg):
                yield partial(_drop_parameter, tree, function, name, parameter, index)


def _drop_parameter(
    tree: ast.Module, function: ast.FunctionDef, name: str, parameter: ast.arg, index: int
) -> None:
    signature = function.args
    from_end = len(signature.args) - signature.args.index(parameter)
    if from_end <= len(signature.defaults):
        del signature.defaults[-from_end]
    signature.args.remove(parameter)
    for call in nodes(tree, ast.Call):
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        if name in (getattr(call.func, "id", None), getattr(call.func, "attr", None)):
            del call.args[index : index + 1]
            call.keywords = [one for one in call.keywords if one.arg != parameter.arg]
        is_target = getattr(given.get("target"), "id", None) == name  # of a thread or a process
        if is_target and isinstance(arguments := given.get("args"), ast.Tuple):
            del arguments.elts[index : index + 1]


def use_parts(tree: ast.Module) -> Iterator[Edit]:
    """Replace an expression by a part of it, and an assignment that nothing reads by its value."""
    for statement in nodes(tree, ast.Assign):
        if not any(reads(tree, name) for name in written(statement)):
            yield partial(replace, tree, statement, ast.Expr(statement.value))
    values = values_in(tree)
    usable, discarded = set(values), {statement.value for statement in nodes(tree, ast.Expr)}
    for node in values:
        if node in discarded or not _builds_text(node):
            for part in _parts_of(node, usable, depth=3):
                yield partial(replace, tree, node, part)


def _builds_text(node: ast.expr) -> bool:
    """A part of a path or of a shell command is another one, and may name far more."""
    parts = node.args if isinstance(node, ast.Call) else list(ast.iter_child_nodes(node))
    return any(isinstance(getattr(one, "value", None), str) for one in parts) and len(parts) > 1


def _parts_of(node: ast.AST, usable: set[ast.expr], depth: int) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node) if depth else ():
        is_argument = isinstance(child, ast.Constant) and not isinstance(node, ast.BinOp)
        if isinstance(child, ast.expr) and child in usable and not is_argument:
            yield child
        yield from _parts_of(child, usable, depth - (child in usable))


def reuse_variables(tree: ast.Module) -> Iterator[Edit]:
    """Replace an expression by a variable of the module that is assigned above it."""
    variables = [one for one in tree.body if isinstance(one, ast.Assign)]
    for node in values_in(tree):
        for one in variables if not isinstance(node, ast.Constant) else ():
            if (one.end_lineno or 0) < node.lineno and isinstance(one.targets[0], ast.Name):
                yield partial(replace, tree, node, ast.Name(one.targets[0].id))


def shrink_sizes(tree: ast.Module) -> Iterator[Edit]:
    """Only to round numbers: a size at the very edge of failing would pass on another machine."""
    for node in nodes(tree, ast.Constant):
        if type(node.value) is int:
            for smaller in (1, 2, 10 ** (len(str(node.value)) - 2)):
                if 1 <= smaller < node.value:
                    yield partial(setattr, node, "value", smaller)
