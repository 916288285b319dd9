"""What a run would install, without installing it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from torchrepro.core.errors import TorchreproError
from torchrepro.core.model import PlannedCell
from torchrepro.envs.install import Resolution
from torchrepro.envs.provider import Provider
from torchrepro.envs.resolver import Cell
from torchrepro.envs.spec import BuildSpec


def download_sizes(provider: Provider, specs: Sequence[BuildSpec]) -> dict[BuildSpec, int | str]:
    """For each build that is not cached, the bytes that it adds to those before it, or an error."""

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


def plan(provider: Provider, cells: Sequence[Cell]) -> list[PlannedCell]:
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
