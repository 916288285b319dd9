"""Imports a project from the build's copy of it, wherever the path leads to the working tree.

A .pth file starts this in a build that has such a copy; see builds/install/copies.py.
"""

import _ctypes
import _imp
import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_COPIES: "dict[str, str]" = {}  # by working tree
_PYTHONS_OWN = tuple(os.path.realpath(p) + "/" for p in (sys.prefix, os.path.dirname(os.__file__)))


def _moved(path: str, places: "dict[str, str]") -> "str | None":
    """The same path under the counterpart of the innermost of these folders that holds it."""
    for folder in sorted(places, key=len, reverse=True):
        if (path + "/").startswith(folder + "/"):
            return places[folder] + path[len(folder) :]
    return None


def _in_copy(path: str) -> "str | None":
    """None for what is not in a working tree. The build itself may lie in one."""
    real = os.path.realpath(path)
    return None if (real + "/").startswith(_PYTHONS_OWN) else _moved(real, _COPIES)


def _if_folder(preferred: "str | None", other: str) -> str:
    return preferred if preferred and os.path.isdir(preferred) else other


class _Finder:
    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        entries = [e for e in (sys.path if path is None else path) if isinstance(e, str)]
        spec = PathFinder.find_spec(name, [_if_folder(_in_copy(e), e) for e in entries], target)
        if spec is None or not spec.has_location:
            return None
        if spec.submodule_search_locations:
            # pytest looks here for a package's tests, and accepts only the files that it collected.
            trees = {copy: tree for tree, copy in _COPIES.items()}
            spec.submodule_search_locations = [
                _if_folder(_moved(folder, trees), folder)
                for folder in spec.submodule_search_locations
            ]
        return spec


def _guard(owner: object, name: str, path_of: "Callable[[Any], Any]") -> None:
    load = getattr(owner, name)

    def load_unless_foreign(library: "Any", *arguments: "Any") -> "Any":
        path = os.fsdecode(path_of(library) or "")
        if "/" in path and _in_copy(path) and os.path.exists(path):
            # Not an ImportError or an OSError, which a project may take as leave to do without.
            raise RuntimeError(
                f"{path} is in the working tree, and was not compiled for this build."
                " Import it, or find it from the __file__ of a module in its package."
            )
        return load(library, *arguments)

    setattr(owner, name, load_unless_foreign)


def use(copies: "dict[str, str]") -> None:
    if not _COPIES:  # Python may read a .pth file twice
        _COPIES.update(copies)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
        _guard(_imp, "create_dynamic", lambda spec: spec.origin)
        _guard(_ctypes, "dlopen", lambda path: path)
        if "ctypes" in sys.modules:  # another .pth file was quicker
            _guard(sys.modules["ctypes"], "_dlopen", lambda path: path)
