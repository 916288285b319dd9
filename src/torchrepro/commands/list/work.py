"""`list`: what the catalogue holds."""

import ast

from packaging.version import Version

from torchrepro.catalogue.targets import Target, find_targets, in_areas
from torchrepro.commands.context import Context
from torchrepro.commands.list.answer import ListAnswer
from torchrepro.commands.list.releases import Release
from torchrepro.commands.list.request import ListRequest
from torchrepro.core.results.model import Repro
from torchrepro.files import read_source


def carry_out(request: ListRequest, context: Context) -> ListAnswer:
    targets = in_areas(find_targets(request.targets, own=context.own_targets), request.area)
    repros = [target for target in targets if target.header]
    if not (request.with_evidence or request.markdown or request.html):
        return ListAnswer(repros=[t.describe(with_evidence=False) for t in repros])
    described = [_as_full_as_can_be(target) for target in repros]
    return ListAnswer(repros=described, releases=_releases(repros))


def _as_full_as_can_be(target: Target) -> Repro:
    try:
        return in_full(target)
    except SyntaxError:  # it may be written for a newer Python than this one
        return target.describe()


def in_full(target: Target) -> Repro:
    assert target.path
    source = read_source(target.path)
    tree = ast.parse(source)
    mechanism = ast.get_docstring(tree) or ""
    below = source.split("\n")[tree.body[0].end_lineno if mechanism else 0 :]
    script = "\n".join(below).strip("\n") + "\n"
    return target.describe().model_copy(update={"mechanism": mechanism, "script": script})


def _releases(targets: list[Target]) -> list[Release]:
    # Imported here: a plain `list` needs neither, and must be quick.
    from torchrepro.builds.requests import BuildRequest
    from torchrepro.commands.check.work import known_releases, likely_pythons

    releases = []
    for torch, pythons in known_releases().items():
        likely = likely_pythons(Version(torch), targets, BuildRequest(torch))
        releases.append(Release(torch=torch, pythons=pythons, assumed=likely[0], likely=likely))
    return releases
