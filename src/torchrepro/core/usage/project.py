"""What a project's code uses, held against a repro's triggers and a release's names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torchrepro.core.formats.header import TRIGGER
from torchrepro.core.usage.names import NameTable
from torchrepro.core.usage.uses import Module, Use

# These call torch for their users, so those calls are not in the users' code.
_FRAMEWORKS = (
    *("accelerate", "catalyst", "colossalai", "composer", "deepspeed", "diffusers", "fairseq"),
    *("fastai", "ignite", "keras", "lightning", "lightning_fabric", "megatron", "mmengine"),
    *("monai", "nemo", "peft", "pytorch_lightning", "ray", "sentence_transformers", "sglang"),
    *("skorch", "speechbrain", "timm", "torch_geometric", "torchtune", "transformers", "trl"),
    *("ultralytics", "vllm"),
)

_Found = tuple[str, Use]  # the file, and the use in it


@dataclass
class Usage:
    """The uses in all the files that were added."""

    files: int = 0
    unread: dict[str, str] = field(default_factory=dict)  # with the reason
    _uses: dict[str, list[_Found]] = field(default_factory=lambda: defaultdict(list))
    _packages: set[str] = field(default_factory=set)  # those that were read
    _exported: dict[str, str] = field(default_factory=dict)  # module.alias, to a name of torch

    def add(self, file: str, module_name: str, module: Module) -> None:
        self.files += 1
        if file.endswith("__init__.py"):
            self._packages.add(module_name)
        for use in module.uses:
            self._uses[use.name].append((file, use))
        for local, names in module.aliases.items():
            for name in filter(_is_torchs, names):
                self._exported[f"{module_name}.{local}"] = name

    def follow_exports(self) -> None:
        """See torch in what one of the project's modules imports from another."""
        for name in [name for name in self._uses if not _is_torchs(name)]:
            parts = name.split(".")
            for start in range(len(parts) - 1):
                if real := self._exported.get(".".join(parts[start : start + 2])):
                    self._uses[".".join([real, *parts[start + 2 :]])] += self._uses.pop(name)
                    break

    @property
    def frameworks(self) -> list[str]:
        tops = {name.partition(".")[0] for name in self._uses}
        return [name for name in _FRAMEWORKS if name in tops - self._packages]

    def places_of(self, triggers: Sequence[str]) -> list[str]:
        """Where the code could meet a failure, if it uses all of its triggers.

        Those of the first trigger come first. A repro that names none can meet any use of torch.
        """
        each = [_places(self._matching(trigger)) for trigger in triggers or ["torch"]]
        return list(dict.fromkeys(place for one in each for place in one)) if all(each) else []

    def _matching(self, trigger: str) -> Iterator[_Found]:
        for choice in trigger.split("|"):
            found = TRIGGER.fullmatch(choice.strip())
            assert found
            api, last = found["name"], found["name"].rpartition(".")[2]
            for name in [name for name in self._uses if last in name and _is_or_is_in(name, api)]:
                for file, use in self._uses[name]:
                    has_keyword = not found["keyword"] or use.keywords & {found["keyword"], "**"}
                    if has_keyword and not use.is_type:
                        yield file, use

    def missing(
        self, table: NameTable, torch: Version
    ) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The names that a release lacks: those used outright, and those used behind a guard."""
        outright: dict[str, list[_Found]] = defaultdict(list)
        guarded: dict[str, list[_Found]] = defaultdict(list)
        for name in sorted(filter(_is_torchs, self._uses)):
            if part := table.missing_part(name, torch):
                for file, use in self._uses[name]:
                    is_guarded = use.is_guarded or len(part) <= len(use.tested)
                    (guarded if is_guarded else outright)[part].append((file, use))
        return (
            {name: _places(found) for name, found in outright.items()},
            {name: _places(found) for name, found in guarded.items()},
        )


def _is_torchs(name: str) -> bool:
    return name.partition(".")[0] == "torch"


def _is_or_is_in(name: str, api: str) -> bool:
    """Also by way of the module that defines it, as in torch.utils.data.dataloader.DataLoader."""
    if f"{name}.".startswith(f"{api}."):
        return True
    package, _, last = api.rpartition(".")
    is_inside = "." in package and name.startswith(f"{package}.")
    return is_inside and name.removeprefix(package).split(".")[2:3] == [last]


def _places(found: Iterable[_Found]) -> list[str]:
    return [f"{file}:{line}" for file, line in sorted({(file, use.line) for file, use in found})]
