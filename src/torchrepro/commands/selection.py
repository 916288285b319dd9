"""From a matrix file, or from --torch and --python, to the cells of a run."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from torchrepro.builds.choosing import resolve_builds
from torchrepro.builds.interpreters import describe, pinned_python
from torchrepro.builds.requests import BuildRequest
from torchrepro.builds.resolver import Cell, Resolver, cell_of
from torchrepro.builds.spec import BuildSpec
from torchrepro.catalogue.targets import DATA
from torchrepro.commands.options import Selecting
from torchrepro.core.errors import InputError
from torchrepro.core.formats import matrix
from torchrepro.core.formats.matrix import MatrixRequest
from torchrepro.core.versions import is_python_version
from torchrepro.files import read_text

_WithParts = Callable[[BuildRequest], BuildRequest]


def matrix_requests(path: Path | None, profile: str | None) -> list[MatrixRequest]:
    """Read a profile from `path`, the folder's matrix.yaml, or else the bundled one."""
    path = path or (Path("matrix.yaml") if Path("matrix.yaml").is_file() else DATA / "matrix.yaml")
    parsed = matrix.parse_matrix(read_text(path, matrix.MAX_BYTES), str(path))
    only = next(iter(parsed.profiles)) if len(parsed.profiles) == 1 else "default"
    return parsed.requests(profile or only, str(path))


def select_cells(resolver: Resolver, selection: Selecting, with_parts: _WithParts) -> list[Cell]:
    cells = _cells(resolver, selection, with_parts)
    if all(cell.skipped for cell in cells):
        raise InputError(
            "nothing in this profile can run: " + "; ".join(c.problem for c in cells[:3])
        )
    return [_adding(cell, selection.with_) for cell in cells]


def _cells(resolver: Resolver, selection: Selecting, with_parts: _WithParts) -> list[Cell]:
    torch, python, backends = selection.torch, selection.python, selection.backend
    if selection.names_a_build and (selection.matrix or selection.profile):
        raise InputError("--torch or an interpreter names one build; drop --matrix and --profile")
    if torch == "minors" or (torch and python == "all"):
        if BuildRequest(torch).kind != "version":
            raise InputError(f"{torch} is one build; name one Python for it")
        chosen = python or pinned_python() or "auto"
        return resolver.cells(
            [MatrixRequest(chosen, torch, selection.source, backends, crossed=True)]
        )
    if torch:
        extras, groups = selection.extra, selection.group
        build = BuildRequest(torch, python, selection.source, extras=extras, groups=groups)
        build = with_parts(build).with_folders_python()
        build = dataclasses.replace(build, python=None) if python == "auto" else build
        return [cell_of(resolve_builds(resolver, [build])[0], backends)]
    if python and "/" in python:
        if resolver.project:
            raise InputError(f"{python} is used as it is, so --project needs --torch as well")
        return [cell_of(BuildSpec(str(describe(python).path)), backends)]
    requests = matrix_requests(selection.matrix, selection.profile)
    return resolver.cells(_overridden(request, selection) for request in requests)


def _overridden(request: MatrixRequest, selection: Selecting) -> MatrixRequest:
    """Apply --python, --source and --backend to one entry of a matrix."""
    python, wanted = selection.python, selection.backend
    both = tuple(backend for backend in request.backends if backend in wanted)
    return dataclasses.replace(
        request,
        python=python or request.python,
        source=selection.source or request.source,
        backends=both or wanted or request.backends,
        crossed=request.crossed or bool(python and is_python_version(python)),
    )


def _adding(cell: Cell, requirements: tuple[str, ...]) -> Cell:
    if not (cell.spec and requirements):
        return cell
    if cell.spec.wheel is None:
        raise InputError(f"{cell.spec.python} is used as it is, so --with needs --torch as well")
    return dataclasses.replace(cell, spec=dataclasses.replace(cell.spec, requirements=requirements))
