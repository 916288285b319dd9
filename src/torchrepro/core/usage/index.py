"""The sites of a whole project, by name."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from torchrepro.core.usage.flow import Flow
from torchrepro.core.usage.programs import Programs
from torchrepro.core.usage.sites import Site
from torchrepro.core.usage.values import Value


class Found(NamedTuple):
    file: str
    site: Site

    @property
    def place(self) -> str:
        return f"{self.file}:{self.site.line}"


class Index:
    """All files are added before the first question is asked."""

    def __init__(self) -> None:
        self._sites: dict[str, list[Found]] = defaultdict(list)
        self._imports: dict[str, list[str]] = {}
        self._exported: dict[str, str] = {}  # module.alias, to a name of torch
        self._functions: dict[str, list[Value]] = defaultdict(list)
        self._named: dict[str, list[Found]] = {}

    def add(self, file: str, flow: Flow, exported: Mapping[str, str]) -> None:
        self._exported.update(exported)
        self._imports[file] = []
        for name, function in flow.functions.items():
            self._functions[name].append(function)
        for name, found in flow.sites.items():
            self._sites[name] += [Found(file, site) for site in found]
            if any(site.kind == "import" for site in found):
                self._imports[file].append(name)

    @cached_property
    def programs(self) -> Programs:
        return Programs(self._imports)

    def named(self, api: str) -> list[Found]:
        """The sites of that name, and of those inside it."""
        if api not in self._named:
            last = api.rpartition(".")[2]
            names = (name for name, real in self._real_names if last in real and _is_in(real, api))
            self._named[api] = [found for name in names for found in self._sites[name]]
        return self._named[api]

    def functions_called(self, name: str) -> list[Value]:
        """The project's functions that an imported name may stand for, going by its last word."""
        is_theirs = not name.startswith(".") and self.programs.is_inside(name)
        return self._functions.get(name.rpartition(".")[2], []) if is_theirs else []

    def answers_to(self, name: str, api: str) -> bool:
        return _is_in(self.real_name(name), api)

    def real_name(self, name: str) -> str:
        """See torch in what one of the project's modules imports from another."""
        parts = name.split(".")
        for start in range(0 if is_torchs(name) else len(parts) - 1):
            if real := self._exported.get(".".join(parts[start : start + 2])):
                return ".".join([real, *parts[start + 2 :]])
        return name

    @cached_property
    def _real_names(self) -> list[tuple[str, str]]:
        return [(name, self.real_name(name)) for name in self._sites]


def is_torchs(name: str) -> bool:
    return name.partition(".")[0] == "torch"


def _is_in(name: str, api: str) -> bool:
    """Also by way of the module that defines it, as in torch.utils.data.dataloader.DataLoader."""
    if f"{name}.".startswith(f"{api}."):
        return True
    package, _, last = api.rpartition(".")
    is_inside = "." in package and name.startswith(f"{package}.")
    return is_inside and name.removeprefix(package).split(".")[2:3] == [last]
