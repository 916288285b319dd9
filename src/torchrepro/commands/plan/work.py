"""`plan`: what a run would install, without installing it."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from torchrepro.builds.install.installer import Resolution
from torchrepro.builds.provider import Provider
from torchrepro.builds.resolver import Cell
from torchrepro.builds.spec import BuildSpec
from torchrepro.commands.context import Context
from torchrepro.commands.plan.answer import Fleet, PlanAnswer, PlannedCell
from torchrepro.commands.plan.request import PlanRequest
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.privacy.secrets import without_login


def carry_out(request: PlanRequest, context: Context) -> PlanAnswer:
    resolver, pin = (
        context.resolver(request, request.torch),
        request.pin or bool(request.write_matrix),
    )
    resolver.download_pythons = pin  # shards must get a Python that they can really have
    cells = context.cells(request, resolver)
    runnable = [cell for cell in cells if cell.spec]
    fleet = Fleet(
        shards=min(request.shards or len(runnable), len(runnable)),
        matrix=_pinned_matrix(runnable) if pin else None,
    )
    if request.shard:
        index, count = request.shard
        cells = sorted(cells, key=lambda cell: cell.spec is None)[index - 1 :: count]
    return PlanAnswer(cells=_planned_cells(context.provider, cells), fleet=fleet)


def _pinned_matrix(cells: list[Cell]) -> str:
    lines = ["profiles:", "  default:"]
    for cell in cells:
        if cell.spec is None or cell.spec.wheel is None:
            raise InputError(
                "--write-matrix pins versions, and an interpreter's torch has no source"
            )
        entry = {
            "python": cell.python,
            "torch": cell.torch,
            "backend": cell.backends,
            "source": without_login(cell.spec.source.name),
        }
        lines.append(f"    - {json.dumps(entry)}")
    return "\n".join(lines) + "\n"


def download_sizes(provider: Provider, specs: Sequence[BuildSpec]) -> dict[BuildSpec, int | str]:
    """Give each uncached build the bytes that it adds to those before it, or else its error."""

    def resolve(spec: BuildSpec) -> Resolution | str:
        try:
            provider.progress.status(f"resolving {spec.label}")
            return provider.installer.resolve(spec)
        except TorchreproError as error:
            return str(error)

    wanted = [spec for spec in dict.fromkeys(specs) if not provider.is_cached(spec)]
    held = provider.cache.held_wheels() if wanted else set()
    sizes: dict[BuildSpec, int | str] = {}
    with ThreadPoolExecutor(6) as pool:
        try:
            resolutions = list(pool.map(resolve, wanted))
        except KeyboardInterrupt:
            provider.stop()
            raise
    for spec, resolution in zip(wanted, resolutions, strict=True):
        if isinstance(resolution, str):
            sizes[spec] = resolution
            continue
        sizes[spec] = sum(package.download for package in resolution.missing(held))
        held |= {package.filename for package in resolution.packages}
    return sizes


def _planned_cells(provider: Provider, cells: Sequence[Cell]) -> list[PlannedCell]:
    sizes = download_sizes(provider, [cell.spec for cell in cells if cell.spec])
    planned = []
    for cell in cells:
        size = sizes.get(cell.spec) if cell.spec else None
        error = size if isinstance(size, str) else cell.problem
        for position, backend in enumerate(cell.backends or [None]):
            planned.append(
                PlannedCell(
                    python=cell.python,
                    torch=cell.torch,
                    backend=backend,
                    source=cell.spec.source.name if cell.spec and cell.spec.wheel else None,
                    download_bytes=size if isinstance(size, int) and position == 0 else None,
                    cached=cell.spec is not None and size is None,
                    skipped=cell.problem if cell.skipped else None,
                    error=None if cell.skipped else error or None,
                )
            )
    return planned
