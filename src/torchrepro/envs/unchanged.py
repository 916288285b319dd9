"""Whether two pin files give the same torch, so that a gate has nothing to run."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchrepro.envs.builds import resolve_builds
from torchrepro.envs.pins import Pins
from torchrepro.envs.requests import BuildRequest, exact_version
from torchrepro.envs.resolver import Resolver


def is_unchanged(resolver: Resolver, old: BuildRequest, new: BuildRequest) -> bool:
    """Python, torch, its source and all that torch depends on. Rarely needs the network."""
    if (old.python, old.source, old.requirements) != (new.python, new.source, new.requirements):
        return False
    # Without a Python, a change for any of them counts.
    before, after = old.all_pins(), new.all_pins()
    if before.keys() != after.keys():
        return False
    changed: set[str] = set()
    depends_on: set[str] | None = set()
    for python, pins in after.items():
        if _torch(before[python], new.python) != _torch(pins, new.python):
            return False
        differing = set(map(Requirement, pins.constraints)) ^ set(
            map(Requirement, before[python].constraints)
        )
        changed |= {canonicalize_name(requirement.name) for requirement in differing}
        graphs = (pins.torch_dependencies, before[python].torch_dependencies)
        known = depends_on is not None and None not in graphs
        depends_on = (
            set().union(depends_on or (), *(graph or () for graph in graphs)) if known else None
        )
    if changed and depends_on is None:
        depends_on = resolver.provider.installer.dependencies_of(resolve_builds(resolver, [new])[0])
    return not changed & (depends_on or set())


def _torch(pins: Pins, python: str | None) -> tuple[object, ...]:
    version = exact_version(pins.torch) or pins.torch.specifier
    places = (pins.torch.url, pins.source, pins.indexes, pins.find_links)
    return (version, *places, None if python else pins.requires_python)
