"""Writes the public names of this interpreter's torch: `names_of_build.py FILE`.

The file maps each module that could be listed to its members, and each member to whether it is
torch's own. list_names.py runs this inside every build.
"""

import importlib
import json
import os
import re
import sys
import types
import warnings
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = ("examples", "benchmarks")  # importing these runs them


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


def list_module(name: str, listing: dict[str, dict[str, bool]]) -> None:
    try:
        module = importlib.import_module(name)
        children = sorted(set(submodules(module)))
        answers_to_anything = hasattr(module, "no_such_name")
    except Exception:  # it needs another package
        return
    if answers_to_anything:
        return
    members = listing[name] = dict.fromkeys(children, True)
    for member, value in attributes(module):
        members.setdefault(member, is_own(value))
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

    found = {"torch.Tensor": {name: True for name in dir(torch.Tensor) if name[0] != "_"}}
    list_module("torch", found)
    Path(sys.argv[1]).write_text(json.dumps(found))
    os._exit(0)
