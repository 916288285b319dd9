"""The conda part of a pin file: what it asks for, and the packages once they are settled."""

import re
from dataclasses import dataclass, field

from torchrepro.builds.conda.activation import Activation
from torchrepro.builds.conda.packages import CondaPackage
from torchrepro.builds.conda.specs import Spec

NAMES_OF_TORCH = ("pytorch", "pytorch-cpu", "pytorch-gpu", "libtorch")
# What goes with one torch, and so gives way to another.
TORCHS_OWN = re.compile(
    r"pytorch(-cpu|-gpu|-cuda|-mutex)?|libtorch|cpuonly|(torch)?triton|torch(vision|audio|text)"
)


@dataclass(frozen=True)
class Recipe:
    """A lock has only `packages`. A manifest has only `specs` until it is solved."""

    channels: tuple[str, ...] = field(default=(), repr=False)
    specs: tuple[Spec, ...] = ()
    packages: tuple[CondaPackage, ...] = ()
    activation: Activation = field(default_factory=Activation, repr=False)
    adds_configured_channels: bool = False  # those of the user's .condarc
    is_pixi: bool = False
    is_strict: bool = False  # a package comes only from the first channel that has it
    cuda: str | None = None  # the driver that a pixi manifest has the solver count on

    def get(self, name: str) -> CondaPackage | None:
        return next((package for package in self.packages if package.name == name), None)

    @property
    def names(self) -> set[str]:
        return {spec.name for spec in self.specs} | {package.name for package in self.packages}

    @property
    def torch(self) -> CondaPackage | None:
        return self.get("pytorch")

    @property
    def torch_specs(self) -> tuple[Spec, ...]:
        """What it says of torch, whether it is locked or not."""
        if torch := self.torch:
            return (Spec(torch.name, torch.version, torch.build, torch.channel),)
        return tuple(spec for spec in self.specs if spec.name in NAMES_OF_TORCH)

    @property
    def python(self) -> str | None:
        """Its minor version of Python, if that is plain without solving."""
        if python := self.get("python"):
            return python.python
        return next((s.minor for s in self.specs if s.name == "python" and s.minor), None)

    @property
    def without_torch(self) -> tuple[CondaPackage, ...]:
        return tuple(p for p in self.packages if not TORCHS_OWN.fullmatch(p.name))
