"""`list` and `show`: what the catalogue holds."""

import ast

from torchrepro._files import read_source
from torchrepro.catalogue.project import own_targets
from torchrepro.catalogue.targets import find_targets, in_areas, one_target
from torchrepro.commands.requests import ListRequest, ShowRequest
from torchrepro.core.errors import InputError
from torchrepro.core.model import Results
from torchrepro.core.progress import Progress


def list_repros(request: ListRequest, progress: Progress) -> Results:
    targets = in_areas(find_targets(request.targets, own=own_targets), request.area)
    repros = [t.describe(with_evidence=request.with_evidence) for t in targets if t.header]
    return Results(command="list", repros=repros)


def show(request: ShowRequest, progress: Progress) -> Results:
    target = one_target(request.id, own_targets)
    if target.header is None or target.path is None:
        raise InputError(f"{request.id} has no [tool.torchrepro] header; `torchrepro new` adds one")
    try:
        mechanism = ast.get_docstring(ast.parse(read_source(target.path))) or ""
    except SyntaxError as error:
        raise InputError(f"{target.path}, line {error.lineno}: {error.msg}") from None
    repro = target.describe().model_copy(update={"mechanism": mechanism})
    return Results(command="show", repros=[repro])
