"""Writes the public names of this interpreter's torch: `names_of_build.py FILE`.

The file maps each module that could be listed to its members, and each member to whether it is
torch's own, or to its message if a call of it can only raise. list_names.py runs this inside every
build.
"""

import ast
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
import textwrap
import types
import warnings
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = ("examples", "benchmarks")  # importing these runs them
STRAIGHT = (ast.Expr, ast.Assign, ast.Import, ast.ImportFrom)  # statements that cannot return
Members = dict[str, bool | str]


def submodules(module: types.ModuleType) -> Iterator[str]:
    """Private ones too, since projects do import the likes of torch._six."""
    for folder in map(Path, getattr(module, "__path__", ())):
        for path in folder.iterdir():
            is_package = path.is_dir() and any(path.glob("*.py"))
            if (is_package or path.suffix in (".py", ".so")) and not path.name.startswith("__"):
                yield path.name.partition(".")[0]


def attributes(module: types.ModuleType) -> Iterator[tuple[str, object]]:
    """dir() misses what __getattr__ gives, so the words in the source are tried as well."""
    file = getattr(module, "__file__", None) or ""
    source = Path(file).read_text() if file.endswith(".py") else ""
    wrapped = getattr(module, "m", None)  # torch.backends wraps its modules, and keeps them here
    for name in {*dir(module), *dir(wrapped), *re.findall(r"[A-Za-z]\w*", source)}:
        if not name.startswith("_"):
            try:
                yield name, getattr(module, name)
            except Exception:
                continue


def is_own(value: object) -> bool:
    home = getattr(value, "__name__" if isinstance(value, types.ModuleType) else "__module__", None)
    return not isinstance(home, str) or home.partition(".")[0] == "torch"


def refusal_of(value: object) -> str | None:
    """The message of a function or class whose Python source leads straight to a `raise`."""
    try:
        function = inspect.unwrap(value.__init__ if isinstance(value, type) else value)  # type: ignore[misc, arg-type]
        definition = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except Exception:  # it is native, or no function
        return None
    imported = {}
    for statement in definition.body if isinstance(definition, ast.FunctionDef) else ():
        if isinstance(statement, ast.ImportFrom):
            module = "." * statement.level + (statement.module or "")
            package = function.__globals__.get("__package__")
            imported = vars(sys.modules.get(importlib.util.resolve_name(module, package), object))
        elif isinstance(statement, ast.Raise):
            return words_in(statement)
        elif isinstance(statement, ast.Return) and isinstance(statement.value, ast.Call):
            # Tensor.qr imports the stub torch.qr, and calls that.
            return refusal_of(imported.get(getattr(statement.value.func, "id", "")))
        elif not isinstance(statement, STRAIGHT):
            break
    return None


def words_in(node: ast.AST) -> str:
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.FormattedValue):
        return "..."
    return "".join(map(words_in, ast.iter_child_nodes(node)))


def list_module(name: str, listing: dict[str, Members]) -> None:
    try:
        module = importlib.import_module(name)
        children = sorted(set(submodules(module)))
        answers_to_anything = hasattr(module, "no_such_name")
    except Exception:  # it needs another package
        return
    if answers_to_anything:
        return
    members: Members = dict.fromkeys(children, True)
    listing[name] = members
    for member, value in attributes(module):
        members.setdefault(member, is_own(value) and (refusal_of(value) or True))
        if isinstance(value, type) and hasattr(value, "__members__") and is_own(value):  # an enum
            listing[f"{name}.{member}"] = dict.fromkeys(value.__members__, True)
        elif isinstance(value, types.ModuleType) and value.__name__ == f"{name}.{member}":
            children.append(member)  # made by native code, with no file
    for child in dict.fromkeys(children):
        if not child.startswith("_") and child not in PROGRAMS:
            list_module(f"{name}.{child}", listing)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    import torch

    methods = (name for name in dir(torch.Tensor) if name[0] != "_")
    found: dict[str, Members] = {
        "torch.Tensor": {name: refusal_of(getattr(torch.Tensor, name)) or True for name in methods}
    }
    list_module("torch", found)
    Path(sys.argv[1]).write_text(json.dumps(found))
    os._exit(0)
