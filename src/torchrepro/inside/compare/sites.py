"""Which line of a job a call comes from."""

from __future__ import annotations

import functools
import linecache
import os
import re
import sys
from types import CodeType, FrameType
from typing import NamedTuple, Tuple

from . import run
from .text import shortened

_PACKAGE = re.compile(r".*/(?:site|dist)-packages/(.+)")
_NO_ONES = re.compile(r".*/lib(64)?/python3[.\w]*/|<(?!string>|stdin>)|.*/torchinductor_")
_OURS = (os.path.dirname(os.path.dirname(__file__)), sys.prefix + "/bin/")
_TORCH, _LIBRARY, _USER, _OTHER = range(4)

Line = Tuple[str, int, str]  # a file's name, a line's number and its source


class Site(NamedTuple):
    """The user's innermost line, and the library's if the call was made through one."""

    user: tuple[str, int] | None
    library: tuple[str, int] | None
    entry: CodeType | None  # the function of torch that those called, if it has Python code
    caller: CodeType | None  # and the one that made the call

    @property
    def lines(self) -> list[Line]:
        return [_line(*place) for place in (self.user, self.library) if place]

    @property
    def is_in_a_layer(self) -> bool:
        return self.caller is not None and "/torch/nn/modules/" in self.caller.co_filename

    @property
    def entry_name(self) -> str:
        assert self.entry
        module = self.entry.co_filename.rpartition("/torch/")[2][:-3].replace("/__init__", "")
        if module.startswith("_dynamo/"):
            return "torch.compile"
        return f"torch.{module.replace('/', '.')}.{self.entry.co_name}"


def site_of(frame: FrameType | None) -> Site:
    library = entry = caller = None
    while frame is not None:
        code = frame.f_code
        owner = _owner(code.co_filename)
        if owner == _USER:
            return Site((code.co_filename, frame.f_lineno), library, entry, caller)
        if library is None:
            if owner == _LIBRARY:
                library = (code.co_filename, frame.f_lineno)
            elif owner == _TORCH:
                entry, caller = code, caller or code
        frame = frame.f_back
    return Site(None, library, entry, caller)


def defined_at(code: CodeType) -> list[Line]:
    is_theirs = _owner(code.co_filename) in (_USER, _LIBRARY)
    return [_line(code.co_filename, code.co_firstlineno)] if is_theirs else []


def is_users(file: str) -> bool:
    return _owner(file) == _USER


@functools.lru_cache(None)
def _owner(file: str) -> int:
    if file.startswith(_OURS):
        return _OTHER
    if installed := _PACKAGE.fullmatch(file):
        if installed[1] == "torch/overrides.py":  # it only passes a call on to the recorder
            return _OTHER
        return _TORCH if installed[1].startswith("torch/") else _LIBRARY
    if _NO_ONES.match(file):
        return _OTHER
    torch = getattr(sys.modules.get("torch"), "__file__", None)  # as built from source
    return _TORCH if torch and file.startswith(os.path.dirname(torch) + "/") else _USER


@functools.lru_cache(None)
def _line(file: str, number: int) -> Line:
    number = number or 0
    source, notebook = shortened(linecache.getline(file, number)), run.SETTINGS.get("notebook")
    if notebook and file == getattr(sys.modules["__main__"], "__file__", None):
        starts = run.SETTINGS["cells"]
        start, cell = max([starts[0], *(one for one in starts if one[0] <= number)])
        return f"{notebook}, cell {cell}", number - start + 1, source
    return _name_of(file), number, source


def _name_of(file: str) -> str:
    """The same in every build."""
    if installed := _PACKAGE.fullmatch(file):
        return installed[1]
    root = run.SETTINGS["root"] + "/"
    return os.path.normpath(file[len(root) :] if file.startswith(root) else file)
