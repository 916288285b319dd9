"""Groups the calls that go wrong by their cause, so that each cause is one finding."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.symptoms import ALONE, COMPILING, EAGER, Bench, Symptom
from torchrepro.commands.hunt.undefined import is_defined
from torchrepro.core.results.model import Attempt, Result
from torchrepro.engine.lanes import Worker
from torchrepro.inside.hunt.calls import Call, oddities, tensors_of
from torchrepro.inside.hunt.tensors import size_of

# The words by which the variants of one function differ.
_VARIANT = re.compile(
    r"^(_*(native|linalg|special|foreach|fft|batch(?=_norm_))?_+|(_+r|arg|adaptive_)(?=\w{3}))+"
    r"|(_(min|max|ex|out|copy|forward|backward|with_indices|for_cpu|no_update)|_?[123]d|_[ijky][01]|_)+$"
)
_SAME_KERNEL = {
    "fmod": "remainder",
    "tril": "triu",
    "groupnorm": "layernorm",
    "replicationpad": "reflectionpad",
}
Key = tuple[object, ...]


def stem_of(function: str) -> str:
    """`clamp` for torch.clamp_min_ and for the operator torch.ops.aten.clamp.Tensor."""
    name = function.split(".")[3 if function.startswith("torch.ops.") else -1]
    stem = _VARIANT.sub("", name.lower()).replace("_", "")
    stem = stem.replace("min", "max") if re.fullmatch(r"\w{0,3}min(imum)?", stem) else stem
    return _SAME_KERNEL.get(stem, stem)


@dataclass(frozen=True)
class Suspect:
    """A call that went wrong. `backend` is that of torch.compile, if it went through that."""

    call: Call
    symptom: Symptom
    backend: str = ""

    @property
    def id(self) -> str:
        return f"{self.call['function']}:{self.symptom.aspect}"

    @property
    def mark(self) -> str:
        """What `--since` remembers. Another error or signal of the same function is news."""
        return f"{self.id} {self.symptom.gist[-1]}".rstrip()

    def recurs_in(self, call: Call, bench: Bench, worker: Worker = ALONE) -> Symptom | None:
        """The call's symptom, if it goes wrong in the same way as this one."""
        symptom = bench.symptom_of(call, self.backend, worker)
        return symptom if symptom and symptom.gist == self.symptom.gist else None

    @property
    def plainness(self) -> tuple[int, int]:
        """Lower for one that a program is more likely to meet."""
        return len(oddities(self.call)), sum(map(size_of, tensors_of(self.call)))


@dataclass
class Proven:
    suspect: Suspect
    finding: Finding
    failed: Result  # its script, on the candidate
    folder: Path  # where its files wait

    @property
    def failure(self) -> Attempt:
        return self.failed.distinct_failures[0]


@dataclass
class Cause:
    stem: str
    untried: list[Suspect] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)
    proven: Proven | None = None
    refuted: list[Suspect] = field(default_factory=list)

    @property
    def ids(self) -> set[str]:
        return {mark.partition(" ")[0] for mark in self.marks}

    def rank(self, suspect: Suspect) -> tuple[object, ...]:
        """The best example is an ordinary call of the function that has the cause's own name."""
        function = suspect.call["function"]
        is_own = function.rpartition(".")[2].replace("_", "") == self.stem
        is_near = stem_of(function) == self.stem
        return bool(oddities(suspect.call)), not is_own, not is_near, suspect.plainness, function

    def next_to_prove(self) -> Suspect | None:
        best = min(self.untried, key=self.rank, default=None)
        if best is None or len(self.refuted) >= 2:
            return None
        is_better = not self.proven or self.rank(best)[:2] < self.rank(self.proven.suspect)[:2]
        return best if is_better else None


def cause_of(suspect: Suspect, bench: Bench) -> tuple[Key, str] | None:
    """Give its key and its stem, or None if the call does not go wrong by itself."""
    call, backend = suspect.call, suspect.backend
    symptom = suspect.recurs_in(call, bench)
    if symptom is None or not is_defined(call, symptom, backend, bench):
        return None
    stem = stem_of(call["function"])
    if symptom.kind in ("raises", "random"):  # one stream, or one check, serves many functions
        return symptom.gist, stem
    if symptom.change and not backend:
        stem, symptom = _first_inner_difference(call, bench) or (stem, symptom)
    return (stem, *symptom.gist), stem


def _first_inner_difference(call: Call, bench: Bench) -> tuple[str, Symptom] | None:
    """Many functions differ only because they are built on one operator that does."""
    (answer,) = bench.first.ask("inner_calls", [{"call": call}], COMPILING["aot_eager"])
    inner = answer.get("calls", [])
    for one in inner:  # a leaf that has a gradient cannot be changed in place
        one.update(
            callee=one["callee"].replace("_.", "."), gradient=call["gradient"] and "weighted"
        )
    differing = [(one, bench.symptom_of(one, "", EAGER)) for one in inner]
    found = [
        (stem_of(one["callee"]), symptom)
        for one, symptom in differing
        if symptom and symptom.change
    ]
    return min(found, key=lambda one: one[1].aspect == "gradient", default=None)
