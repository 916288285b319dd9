"""A build as it is asked for, once its versions are settled."""

from dataclasses import dataclass, field

from torchrepro.builds.conda.activation import Activation
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.index.sources import DEFAULT, Source
from torchrepro.builds.index.wheels import Wheel
from torchrepro.builds.pins.pinned import Locked
from torchrepro.core.results.model import Build


@dataclass(frozen=True)
class BuildSpec:
    """All that decides what an environment holds, and how a command line asks for it."""

    python: str  # a version, or the path of an interpreter
    wheel: Wheel | None = None  # None: that interpreter as it is
    source: Source = DEFAULT
    requirements: tuple[str, ...] = ()  # for every target
    pin_file: str | None = field(default=None, compare=False)  # that it came from
    locked: Locked | None = None  # what the pin file that is this build resolves to
    installed: Locked | None = None  # a project that this environment holds whole
    # The project of the user's own targets, and the flags that name it and choose from it.
    own: Locked | None = field(default=None, compare=False)
    own_file: str | None = field(default=None, compare=False)
    choices: tuple[str, ...] = field(default=(), compare=False)

    @property
    def torch(self) -> str | None:
        return str(self.wheel.version) if self.wheel else None

    @property
    def recipes(self) -> list[Recipe]:
        """The conda parts of the pin file that it is, and of the project that it holds."""
        return [one.conda for one in (self.locked, self.installed) if one and one.conda]

    @property
    def activation(self) -> Activation:
        return next((recipe.activation for recipe in self.recipes), Activation())

    @property
    def label(self) -> str:
        return f"torch {self.torch} on Python {self.python}" if self.wheel else self.python

    def as_asked(self) -> Build:
        return Build(python=self.python, torch=self.torch, source=self.source.name)

    @property
    def flags(self) -> list[str]:
        """How `torchrepro run` is told to use this build."""
        flags = ["--torch", self.pin_file or str(self.torch)] if self.wheel else []
        flags += ["--python", self.python]
        if not (self.pin_file or self.source.is_default):
            flags += ["--source", self.source.name]
        if self.own_file and self.own_file != self.pin_file:
            flags += ["--project", self.own_file]
        return [*flags, *self.choices]
