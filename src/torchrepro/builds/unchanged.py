"""Whether two pin files resolve to the same torch, so that a gate has nothing to run."""

from torchrepro.builds.conda.recipe import TORCHS_OWN
from torchrepro.builds.install.conda_base import below_torch
from torchrepro.builds.install.contents import COMPANION_NAMES
from torchrepro.builds.pins.pinned import SIBLINGS, Locked
from torchrepro.builds.spec import BuildSpec


def is_same_build(old: BuildSpec, new: BuildSpec) -> bool:
    """The same Python and torch, with the same dependencies, companions and siblings."""
    before, after = old.locked or old.own, new.locked or new.own
    if before is None or after is None or before.problem or after.problem:
        return False
    if (old.python, old.wheel, old.source) != (new.python, new.wheel, new.source):
        return False
    if _below_torch(before) != _below_torch(after):
        return False
    names = {"torch", *SIBLINGS, *COMPANION_NAMES, *before.torch_needs, *after.torch_needs}
    changed = _origins(before) ^ _origins(after)
    if old.locked and new.locked:  # otherwise it is not known which of them torch needs
        changed = {origin for origin in changed if origin[0] in names}
    return (old.requirements, before.settings) == (new.requirements, after.settings) and not changed


def is_same_environment(old: BuildSpec, new: BuildSpec) -> bool:
    """Whether the user's own targets would get the same packages, to the last one."""
    return all(
        (before and _contents(before)) == (after and _contents(after))
        for before, after in ((old.locked, new.locked), (old.own, new.own))
    )


def _origins(locked: Locked) -> set[tuple[object, ...]]:
    return {(p.name, p.version, p.url, p.source) for p in locked.packages}


def _contents(locked: Locked) -> object:
    conda = locked.conda
    return _origins(locked), conda and (set(conda.packages), conda.activation)


def _below_torch(locked: Locked) -> object:
    """conda installs torch's MKL, OpenMP and C++ library too, and its variables can tune them."""
    if (conda := locked.conda) is None:
        return None
    names = below_torch(conda)
    packages = {p for p in conda.packages if p.name in names or TORCHS_OWN.fullmatch(p.name)}
    return packages, conda.activation
