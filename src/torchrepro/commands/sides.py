"""The two builds of a comparison, as its request names them."""

from pathlib import Path

from torchrepro.builds.requests import BuildRequest, name_of
from torchrepro.catalogue.revision import Revision
from torchrepro.commands.context import Context
from torchrepro.commands.options import Comparing
from torchrepro.core.errors import InputError


def sides_of(request: Comparing, context: Context) -> tuple[BuildRequest, BuildRequest]:
    """Give the baseline and the candidate."""
    if not (request.from_ or request.from_ref):
        raise InputError("give the baseline: --from BUILD, or --from-ref with a pin file as --to")
    baseline = request.from_ or request.to
    revision = Revision(request.from_ref, Path(baseline)) if request.from_ref else None
    old = _side(
        request, baseline, request.from_python, request.from_source, request.from_with, revision
    )
    new = _side(request, request.to, request.to_python, request.to_source, request.to_with)
    if revision and old.kind != "file":
        raise InputError(f"--from-ref reads a pin file from git, and {baseline} is not one")
    return context.with_default_parts(old), context.with_default_parts(new)


def _side(
    request: Comparing,
    build: str,
    python: str | None,
    source: str | None,
    requirements: tuple[str, ...],
    revision: Revision | None = None,
) -> BuildRequest:
    """Describe one side. What is given for that side alone beats what is given for both."""
    read = revision.read if revision else None
    python = python or request.python
    if python == "all":
        raise InputError("a gate compares two builds; name one Python")
    replaced = set(map(name_of, requirements))
    shared = [r for r in request.with_ if name_of(r) not in replaced]
    side = BuildRequest(
        build,
        None if python == "auto" else python,
        source or request.source,
        (*shared, *requirements),
        source_beats_file=source is not None,
        read=read,
        changed=revision.changed_pin_files() if revision else (),
        extras=request.extra,
        groups=request.group,
    )
    return side if python else side.with_folders_python()
