"""What a project's code uses, held against a repro's triggers and a release's names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from torchrepro.core.results.model import Places
from torchrepro.core.text import storable
from torchrepro.core.usage.flow import flow_of
from torchrepro.core.usage.index import Index, is_torchs
from torchrepro.core.usage.matching import Matcher, Meeting
from torchrepro.core.usage.names import NameTable
from torchrepro.core.usage.notebooks import Cell
from torchrepro.core.usage.uses import Module, Use

# These call torch for their users, so those calls are not in the users' code.
_FRAMEWORKS = (
    *("accelerate", "catalyst", "colossalai", "composer", "deepspeed", "diffusers", "fairseq"),
    *("fastai", "ignite", "keras", "lightning", "lightning_fabric", "megatron", "mmengine"),
    *("monai", "nemo", "peft", "pytorch_lightning", "ray", "sentence_transformers", "sglang"),
    *("skorch", "speechbrain", "timm", "torch_geometric", "torchtune", "transformers", "trl"),
    *("ultralytics", "vllm"),
)
_MAKES_A_TENSOR = re.compile(
    r"torch\.(rand\w*|(zeros|ones|empty|full)(_like)?|eye|(as_)?tensor|from_numpy|cat|stack|b?mm"
    r"|matmul|diag\w*|cov)"
)


@dataclass
class Usage:
    """The uses in all the files that were added. All are added before the first question."""

    files: int = 0
    unread: dict[str, str] = field(default_factory=dict)  # with the reason
    quoted: dict[str, str] = field(default_factory=dict)  # the source of each place given out
    stubs: dict[str, str] = field(default_factory=dict)  # those given out, and what replaces each
    _uses: dict[str, list[tuple[str, Use]]] = field(default_factory=lambda: defaultdict(list))
    _packages: set[str] = field(default_factory=set)  # those that were read
    _index: Index = field(default_factory=Index)

    def add(self, file: str, module_name: str, cells: Sequence[Cell]) -> None:
        module, flow = Module(cells), flow_of(cells)
        self.files += 1
        if file.endswith("__init__.py"):
            self._packages.add(module_name)
        for use in module.uses:
            self._uses[use.name].append((file, use))
        exported = {
            f"{module_name}.{local}": name
            for local, names in module.aliases.items()
            for name in filter(is_torchs, names)
        }
        self._index.add(file, flow, exported)

    @property
    def frameworks(self) -> list[str]:
        tops = {self._index.real_name(name).partition(".")[0] for name in self._uses}
        return [name for name in _FRAMEWORKS if name in tops - self._packages]

    def meetings(self, triggers: Sequence[str], python: str | None = None) -> list[Meeting]:
        """The calls that could meet a failure with these triggers."""
        meetings = Matcher(self._index, python).meetings(triggers)
        for found in (one for meeting in meetings for one in (meeting.found, *meeting.beside)):
            self.quoted[found.place] = storable(str(found.site.excerpt))
        return meetings

    def places_of(self, triggers: Sequence[str], python: str | None = None) -> list[str]:
        return list(dict.fromkeys(one.found.place for one in self.meetings(triggers, python)))

    def missing(
        self, table: NameTable, torch: Version, since: Version | None = None
    ) -> tuple[Places, Places]:
        """The names that a release lacks: those used outright, and those used behind a guard.

        What the release `since` lacked as well is left out.
        """
        outright: dict[str, set[tuple[str, int]]] = defaultdict(set)
        guarded: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for name, uses in self._torchs_names(table, torch):
            absent = table.missing_part(name, torch)
            part = absent or table.stub_in(name, torch)
            if not part or (
                since and (table.missing_part(name, since) or table.stub_in(name, since))
            ):
                continue
            if not absent:
                self.stubs[name] = table.stubs[name][1]
            for file, use in uses:
                if absent or not use.is_idle:  # a stub can be imported, and fails when it is called
                    is_guarded = use.is_guarded or (absent and len(part) <= len(use.tested))
                    (guarded if is_guarded else outright)[part].add((file, use.line))
                    self.quoted[f"{file}:{use.line}"] = storable(str(use.excerpt))
        return _places(outright), _places(guarded)

    def _torchs_names(
        self, table: NameTable, torch: Version
    ) -> Iterator[tuple[str, list[tuple[str, Use]]]]:
        for name, uses in self._uses.items():
            if is_torchs(real := self._index.real_name(name)):
                yield real, uses
        # Other libraries have methods of these names too, so the object must plainly be a tensor.
        for method in table.tensor_stubs(torch):
            for file, site in self._index.named(f".{method}"):
                makers = (n for one in site.argument("self").alternatives() for n in one.names)
                if any(map(_MAKES_A_TENSOR.fullmatch, makers)):
                    name = f"torch.Tensor.{method}"
                    yield name, [(file, Use(name, site.line, site.excerpt))]


def _places(lines: dict[str, set[tuple[str, int]]]) -> Places:
    return {
        name: [f"{file}:{line}" for file, line in sorted(lines[name])] for name in sorted(lines)
    }
