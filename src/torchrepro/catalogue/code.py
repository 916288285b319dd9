"""Reads the user's Python files and notebooks, and the table of torch's names."""

import ast
import functools
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchrepro._files import read_source, read_text
from torchrepro.catalogue.project import Project
from torchrepro.catalogue.targets import DATA, display_path
from torchrepro.core.errors import InputError
from torchrepro.core.names import NameTable
from torchrepro.core.notebooks import cells_of
from torchrepro.core.text import storable
from torchrepro.core.usage import Usage
from torchrepro.core.uses import Module

_NOT_THEIRS = ("__pycache__", "node_modules", "site-packages")
_LARGEST_NOTEBOOK = 200_000_000  # bytes; pictures are kept in it


@functools.cache
def name_table() -> NameTable:
    return NameTable.model_validate_json((DATA / "names.json").read_bytes())


def read_code(named: Sequence[str], project: Project) -> Usage | None:
    """Read the paths that are named, or else those of the settings. None if there are none."""
    paths = [*map(Path, named)] or project.code()
    if not paths:
        return None
    usage = Usage()
    for file in dict.fromkeys(file for path in paths for file in _files_in(path, usage)):
        _read(file, usage)
    if not usage.files:
        why = "".join(f"; {file}: {why}" for file, why in list(usage.unread.items())[:3])
        where = ", ".join(map(str, paths))
        raise InputError(f"--code: no Python file or notebook could be read in {where}{why}")
    usage.follow_exports()
    return usage


def _files_in(path: Path, usage: Usage) -> Iterator[Path]:
    def note(error: OSError) -> None:
        usage.unread[_shown(Path(error.filename))] = error.strerror or str(error)

    path = Path(os.path.abspath(path))
    if not path.exists():
        raise InputError(f"--code: there is no {display_path(path)}")
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path, onerror=note) if path.is_dir() else ():
        folders[:] = sorted(name for name in folders if _is_theirs(Path(folder, name)))
        wanted = (name for name in sorted(names) if name.lower().endswith((".py", ".ipynb")))
        yield from (Path(folder, name) for name in wanted)


def _is_theirs(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (is_environment or folder.name.startswith(".") or folder.name in _NOT_THEIRS)


def _shown(path: Path) -> str:
    return storable(display_path(path))


def _read(path: Path, usage: Usage) -> None:
    file = _shown(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # their invalid escapes are not our news
            if path.suffix.lower() == ".ipynb":
                parts = list(cells_of(read_text(path, _LARGEST_NOTEBOOK)))
            else:
                parts = [ast.parse(read_source(path))]
    except SyntaxError as error:
        usage.unread[file] = f"line {error.lineno}: {error.msg}"
    except (InputError, ValueError, RecursionError, MemoryError) as error:
        usage.unread[file] = storable(str(error).replace(str(path), "it"))
    else:
        for broken in [part for part in parts if isinstance(part, SyntaxError)][:1]:
            usage.unread[file] = f"the cell with line {broken.lineno}: {broken.msg}"
        name = path.parent.name if path.stem == "__init__" else path.stem
        usage.add(file, name, Module(part for part in parts if isinstance(part, ast.AST)))
