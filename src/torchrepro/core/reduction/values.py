"""The pass that replaces an expression by the value that it was seen to have."""

import ast
from collections.abc import Iterator, Mapping
from functools import partial

from torchrepro.core.reduction.expressions import values_in
from torchrepro.core.reduction.syntax import Edit, expression, imported, nodes, replace

_SPY = "__import__('_torchrepro_spy').saw"  # inside/trial/ has it
_WORTH_KNOWING = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.BinOp, ast.JoinedStr)


def _watched(tree: ast.Module) -> dict[ast.expr, str]:
    """Each expression with a key that an edit elsewhere does not change."""
    discarded = {statement.value for statement in nodes(tree, ast.Expr)}
    scopes = {n: one.name for one in nodes(tree, ast.FunctionDef) for n in ast.walk(one)}
    return {
        node: f"{scopes.get(node, '')}:{ast.unparse(node)}"
        for node in values_in(tree)
        if isinstance(node, _WORTH_KNOWING) and node not in discarded
    }


def spying(source: str) -> str:
    """The script, changed to report the first value of each expression."""
    tree = ast.parse(source)
    watched = _watched(tree)

    class Wrap(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            self.generic_visit(node)
            if not (isinstance(node, ast.expr) and node in watched):
                return node
            return ast.Call(expression(_SPY), [ast.Constant(watched[node]), node], [])

    return ast.unparse(ast.fix_missing_locations(Wrap().visit(tree)))


def use_values(seen: Mapping[str, str], tree: ast.Module) -> Iterator[Edit]:
    """`seen` gives, for each key, source code for a value that is like the real one."""
    alike: dict[str, list[ast.expr]] = {}
    for node, key in _watched(tree).items():
        if key in seen:
            yield partial(_use, tree, [node], seen[key])
            if isinstance(node, ast.Name):
                alike.setdefault(key, []).append(node)
    for key, several in alike.items():  # a variable goes only when all of its uses have
        if len(several) > 1:
            yield partial(_use, tree, several, seen[key])


def _use(tree: ast.Module, old: list[ast.expr], source: str) -> None:
    for node in old:
        replace(tree, node, expression(source))
    if "torch." in source and "torch" not in imported(tree):
        tree.body.insert(0, ast.Import([ast.alias("torch")]))
