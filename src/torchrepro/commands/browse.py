"""`list` and `show`: what the catalogue holds."""

import ast
import os

from packaging.version import Version

from torchrepro.catalogue.project import own_targets
from torchrepro.catalogue.targets import Target, find_targets, in_areas, one_target
from torchrepro.commands.requests import ListRequest, ShowRequest
from torchrepro.core.errors import InputError
from torchrepro.core.privacy.secrets import hide, secrets_in
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Release, Repro, Results
from torchrepro.files import read_source


def list_repros(request: ListRequest, progress: Progress) -> Results:
    targets = in_areas(find_targets(request.targets, own=own_targets), request.area)
    repros = [target for target in targets if target.header]
    if not request.with_evidence:
        return Results(command="list", repros=[t.describe(with_evidence=False) for t in repros])
    described = [_as_full_as_can_be(target) for target in repros]
    return Results(command="list", repros=described, releases=_releases(repros))


def show(request: ShowRequest, progress: Progress) -> Results:
    target = one_target(request.id, own_targets)
    if target.header is None or target.path is None:
        raise InputError(f"{request.id} has no [tool.torchrepro] header; `torchrepro new` adds one")
    try:
        return Results(command="show", repros=[_in_full(target)])
    except SyntaxError as error:
        raise InputError(f"{target.path}, line {error.lineno}: {error.msg}") from None


def _as_full_as_can_be(target: Target) -> Repro:
    try:
        return _in_full(target)
    except SyntaxError:  # it may be written for a newer Python than this one
        return target.describe()


def _in_full(target: Target) -> Repro:
    assert target.path
    source = hide(read_source(target.path), secrets_in(os.environ))
    tree = ast.parse(source)
    mechanism = ast.get_docstring(tree) or ""
    below = source.split("\n")[tree.body[0].end_lineno if mechanism else 0 :]
    script = "\n".join(below).strip("\n") + "\n"
    return target.describe().model_copy(update={"mechanism": mechanism, "script": script})


def _releases(targets: list[Target]) -> list[Release]:
    # Imported here: a plain `list` needs neither, and must be quick.
    from torchrepro.builds.requests import BuildRequest
    from torchrepro.commands.check import known_releases, likely_python

    return [
        Release(
            torch=torch,
            pythons=pythons,
            assumed=likely_python(Version(torch), targets, BuildRequest(torch)),
        )
        for torch, pythons in known_releases().items()
    ]
