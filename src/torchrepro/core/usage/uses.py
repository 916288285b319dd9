"""The imported names that Python code uses, and whether it first tests that they exist."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from torchrepro.core.usage.notebooks import Cell
from torchrepro.core.usage.sites import Excerpt

_TESTS_FOR_A_NAME = re.compile(
    r"(?i)hasattr|(?<![a-z])version|TYPE_CHECKING|torch_?(greater|less|[gl][et]|\d)"
)
_CATCHES_ABSENCE = re.compile(r"ImportError|ModuleNotFoundError|AttributeError")
# Half of all nodes are leaves that use nothing.
_LEAVES = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.unaryop, ast.boolop)
_KINDS = (kind for kind in vars(ast).values() if isinstance(kind, type))
_WORTH_A_VISIT = {k for k in _KINDS if issubclass(k, ast.AST) and not issubclass(k, _LEAVES)}
_NAMED = (ast.Attribute, ast.Name)
_GUARDING = (ast.Try, ast.BoolOp, ast.If, ast.IfExp)


class Use(NamedTuple):
    """One place at which code names something."""

    name: str  # dotted, as in torch.jit.script
    line: int
    excerpt: Excerpt
    is_guarded: bool = False  # it is only reached after a test of the version or of the name
    is_idle: bool = False  # in an import or an annotation, so it must exist and does nothing
    tested: str = ""  # the beginning of its name that a guarded import has tried


class Module:
    """One file or notebook. An import counts in all of it, whatever scope it stands in."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.uses: list[Use] = []
        self._guarded_aliases: set[str] = set()
        self._starred: list[str] = []
        self._bound: set[str] = set()
        walked = [(cell, list(_walk(cell.tree))) for cell in cells]
        for cell, nodes in walked:
            for node, is_guarded in nodes:
                if isinstance(node, (ast.stmt, ast.arg)):
                    self._learn_names(cell, node, is_guarded)
        for cell, nodes in walked:
            self._find_uses(cell, nodes)

    def _learn_names(self, cell: Cell, node: ast.AST, is_guarded: bool) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self._alias(alias.asname or top, alias.name if alias.asname else top, is_guarded)
                self.uses.append(Use(alias.name, *_at(cell, alias), is_guarded, is_idle=True))
        elif isinstance(node, ast.ImportFrom):
            module = imported_from(node)
            for alias in node.names:
                name = module if alias.name == "*" else f"{module}.{alias.name}"
                self.uses.append(Use(name, *_at(cell, alias), is_guarded, is_idle=True))
                if alias.name == "*":
                    self._starred.append(module)
                else:
                    self._alias(alias.asname or alias.name, name, is_guarded)
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            self._bound.add(target.id)
            for name in self._resolve(node.value, with_stars=False):
                self._alias(target.id, name, is_guarded)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._bound.add(node.name)
        elif isinstance(node, ast.arg):
            self._bound.add(node.arg)

    def _alias(self, local: str, name: str, is_guarded: bool) -> None:
        if len(self.aliases[local]) < 4:  # `x = x.next` could go on for ever
            self.aliases[local].add(name)
        if is_guarded and "." in name:
            self._guarded_aliases.add(name)

    def _resolve(self, node: ast.AST, *, with_stars: bool = True) -> list[str]:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return []
        roots: Iterable[str] = self.aliases.get(node.id, ())
        if not roots and with_stars and node.id not in self._bound:
            roots = [f"{module}.{node.id}" for module in self._starred]
        return [".".join([root, *attributes]) for root in sorted(roots)]

    def _find_uses(self, cell: Cell, nodes: list[tuple[ast.AST, bool]]) -> None:
        """A node comes before its children, so a chain of attributes is met whole first."""
        inner: set[ast.AST] = set()
        types: set[ast.AST] = set()
        for node, is_guarded in nodes:
            if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
                types.update(ast.walk(annotation))
            if not isinstance(node, _NAMED) or not isinstance(node.ctx, ast.Load):
                continue
            names = [] if node in inner else self._resolve(node)
            if isinstance(node, ast.Attribute):
                inner.add(node.value)
            for name in names:
                tried = (one for one in self._guarded_aliases if f"{name}.".startswith(f"{one}."))
                tested = max(tried, key=len, default="")
                self.uses.append(Use(name, *_at(cell, node), is_guarded, node in types, tested))


def imported_from(node: ast.ImportFrom) -> str:
    """A relative import gets a made-up top, so that `from .torch import x` is not torch."""
    return ".".join(filter(None, ("_" if node.level else "", node.module)))


def _at(cell: Cell, node: ast.expr | ast.alias) -> tuple[int, Excerpt]:
    line = node.end_lineno or node.lineno
    return line + cell.offset, Excerpt(cell.lines, line - 1, line - 1)


def _walk(tree: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Give each node in source order, and whether it is guarded."""
    stack = [(tree, False)]
    while stack:
        node, is_guarded = stack.pop()
        yield node, is_guarded
        is_guarded = is_guarded or (type(node) in _GUARDING and _is_guard(node))
        for field in reversed(node._fields):
            value = getattr(node, field, None)
            for child in reversed(value) if type(value) is list else (value,):
                if child and type(child) in _WORTH_A_VISIT:
                    stack.append((child, is_guarded))


def _is_guard(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        caught = (handler.type for handler in node.handlers if handler.type)
        return any(_mentions(kind, _CATCHES_ABSENCE) for kind in caught)
    if isinstance(node, ast.BoolOp):
        return _mentions(node.values[0], _TESTS_FOR_A_NAME)
    return isinstance(node, ast.If | ast.IfExp) and _mentions(node.test, _TESTS_FOR_A_NAME)


def _mentions(expression: ast.AST, pattern: re.Pattern[str]) -> bool:
    words = (getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(expression))
    return any(map(pattern.search, words))
