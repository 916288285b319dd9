"""Reads the user's Python files and notebooks, and the table of torch's names."""

import contextlib
import functools
import gc
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from torchrepro.catalogue.project import Project
from torchrepro.catalogue.targets import (
    DATA,
    LARGEST_NOTEBOOK,
    display_path,
    is_environment,
    is_source,
    stored_path,
)
from torchrepro.core.errors import InputError
from torchrepro.core.text import storable
from torchrepro.core.usage.names import NameTable
from torchrepro.core.usage.notebooks import Cell, cells_of, script_cell
from torchrepro.core.usage.project import Usage
from torchrepro.files import read_source, read_text

_NOT_THEIRS = ("__pycache__", "node_modules", "site-packages")


@functools.cache
def name_table() -> NameTable:
    return NameTable.model_validate_json((DATA / "evidence" / "names.json").read_bytes())


def read_code(named: Sequence[str], project: Project) -> Usage | None:
    """Read the paths that are named, or else those of the settings. None if there are none."""
    paths = [*map(Path, named)] or project.code()
    if not paths:
        return None
    usage = Usage()
    found = {path: _files_in(path, usage) for path in paths}
    with _without_collections():
        for file in dict.fromkeys(file for files in found.values() for file in files):
            _read(file, usage)
    if not usage.files:
        why = "".join(f"; {file}: {why}" for file, why in list(usage.unread.items())[:3])
        where = ", ".join(map(str, paths))
        raise InputError(f"--code: no Python file or notebook could be read in {where}{why}")
    for name in named:
        if not found[Path(name)]:
            usage.unread.setdefault(storable(name), "it holds no Python file or notebook")
    return usage


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Reading keeps millions of small objects, and a third of its time went to visiting them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _files_in(path: Path, usage: Usage) -> list[Path]:
    def note(error: OSError) -> None:
        usage.unread[stored_path(Path(error.filename))] = error.strerror or str(error)

    path = Path(os.path.abspath(path))
    if not path.exists():
        raise InputError(f"--code: there is no {display_path(path)}")
    return list(sources_in(path, note))


def sources_in(path: Path, on_error: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Give the file itself, or the user's Python files and notebooks below the folder."""
    if path.is_file():
        yield path
        return
    roots = [path.resolve()]

    def leads_somewhere_new(folder: Path) -> bool:
        if not folder.is_symlink():
            return True
        real = folder.resolve()
        if any(real.is_relative_to(root) or root.is_relative_to(real) for root in roots):
            return False
        roots.append(real)
        return True

    for folder, folders, names in os.walk(path, onerror=on_error, followlinks=True):
        theirs = filter(_is_theirs, (Path(folder, name) for name in sorted(folders)))
        folders[:] = [below.name for below in theirs if leads_somewhere_new(below)]
        yield from filter(is_source, (Path(folder, name) for name in sorted(names)))


def _is_theirs(folder: Path) -> bool:
    return not (is_environment(folder) or folder.name.startswith(".") or folder.name in _NOT_THEIRS)


def _read(path: Path, usage: Usage) -> None:
    file = stored_path(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # their invalid escapes are not our news
            if path.suffix.lower() == ".ipynb":
                parts = list(cells_of(read_text(path, LARGEST_NOTEBOOK)))
            else:
                parts = [script_cell(read_source(path))]
        name = path.parent.name if path.stem == "__init__" else path.stem
        usage.add(file, name, [part for part in parts if isinstance(part, Cell)])
    except SyntaxError as error:
        usage.unread[file] = f"line {error.lineno}: {error.msg}"
    except (InputError, ValueError, RecursionError, MemoryError) as error:
        usage.unread[file] = storable(str(error).replace(str(path), "it"))
    else:
        for broken in [part for part in parts if isinstance(part, SyntaxError)][:1]:
            usage.unread[file] = f"the cell with line {broken.lineno}: {broken.msg}"
