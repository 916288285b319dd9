"""Tries calls on the builds, and says how each one goes wrong."""

import math
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from torchrepro.core.results.differences import Kind
from torchrepro.engine.lanes import Lane, Worker
from torchrepro.engine.recording import Entry
from torchrepro.inside.compare.program import aspect_of
from torchrepro.inside.hunt.calls import PLAIN, Call
from torchrepro.process.failures import signal_name

EAGER = Worker("eager", 2, requests=100)  # a call may damage the heap without a sign
ALONE = Worker("alone", 4, requests=1)
COMPILING = {"aot_eager": Worker("compiling", 30), "inductor": Worker("compiling", 180)}
HANG = "hang"
_ONES = {"dtype": "torch.float32", "shape": [2], "values": [1], "layout": "dense", "learns": False}
_EASY = {**PLAIN, "function": "torch.neg", "callee": "torch.neg", "arguments": [["", _ONES]]}
_MOST_DEATHS = 3  # in one batch, since each takes a new fork
_REPEATS, _REPEATING = 100, 0.3  # calls, and the most seconds for them
_OUT_OF_MEMORY = re.compile(r"can't allocate|not enough memory|bad_alloc|could not create a|mmap")
_INTERNAL = re.compile(r"INTERNAL ASSERT|SystemError")
_PARTICULARS = re.compile(
    r"^\w+: |\S*\([^)]*\)|\[[^]]*]|\"[^\"]*\"|'[^']*'|\S*\d\S*"
    r"|\b(torch[.\w]+|nan|inf|\w*Float\w*|Double|Half|Long|Int|Short|Char|Byte|Bool|Complex\w+)\b"
)


@dataclass(frozen=True)
class Symptom:
    kind: Kind
    aspect: str  # the end of its id
    what: str = ""  # an exception, a signal, or the attribute that changed
    change: Entry = field(default_factory=dict)  # as inside/compare/judging.py gives it
    differentiated: Sequence[str] = ()
    has_drawn: bool = False

    @property
    def gist(self) -> tuple[str, str, str]:
        """Equal for the same symptom of another call."""
        words = re.findall(r"\w{2,}", _PARTICULARS.sub("", self.what))
        return self.kind, self.aspect, " ".join(words)


class Tried(NamedTuple):
    is_valid: bool
    symptom: Symptom | None = None


@dataclass
class Bench:
    """One lane of each build. Without a baseline, only a crash or an internal error is wrong."""

    baseline: Lane | None
    candidate: Lane

    @property
    def first(self) -> Lane:
        """The build that the seeds come from."""
        return self.baseline or self.candidate

    def batch(self, items: Sequence[Entry], seconds: float) -> list[Tried]:
        """As many of the items as the first build gets through in that time."""
        return self._eager(items, EAGER, seconds)

    def symptom_of(self, call: Call, backend: str, worker: Worker = ALONE) -> Symptom | None:
        """One of torch.compile counts only if the baseline's is free of it."""
        if not backend:
            return self._eager([{"call": call}], worker)[0].symptom
        symptom = self.compiled(call, backend).symptom
        if symptom and self.baseline:
            earlier = _held_against(self.baseline, self.baseline, [{"call": call}], backend=backend)
            return symptom if earlier == [Tried(is_valid=True)] else None
        return symptom

    def with_outputs(self, call: Call, symptom: Symptom) -> Symptom:
        """Without a baseline, nothing has yet said which outputs a failed backward began from."""
        if self.baseline or symptom.aspect == "compiled":
            return symptom
        (answer,) = self.candidate.ask("forward", [{"call": call}], ALONE)
        return replace(symptom, differentiated=answer.get("differentiated", ()))

    def why_not_compiling(self, backend: str) -> str | None:
        """As without a C++ compiler, or on a Python that a build's torch.compile refuses."""
        lanes = filter(None, (self.baseline, self.candidate))
        tried = (_held_against(one, one, [{"call": _EASY}], backend=backend)[0] for one in lanes)
        return next((one.symptom.what for one in tried if one.symptom), None)

    def compiled(self, call: Call, backend: str) -> Tried:
        return _held_against(self.candidate, self.candidate, [{"call": call}], backend=backend)[0]

    def repeats_itself(self, call: Call, symptom: Symptom, backend: str) -> bool:
        """Whether the candidate always gives the same. Judging has asked that of the baseline."""
        more = {
            "differentiated": symptom.differentiated,
            "wants_gradient": False,
            "backend": backend,
        }
        item, worker = {"call": call, "more": more}, COMPILING.get(backend, EAGER)
        return bool(self.candidate.ask("twice", [item], worker)[0].get("is_equal"))

    def baseline_survives(self, call: Call) -> bool:
        """A stray write may land somewhere harmless once, but seldom a hundred times."""
        items = [{"call": call}] * _REPEATS
        answers = self.baseline.ask("make", items, ALONE, _REPEATING) if self.baseline else []
        return not any("died" in answer for answer in answers)

    def nearby(self, call: Call, symptom: Symptom) -> list[str]:
        """What the element that changed is, on a few inputs that are a little off."""
        more = {"differentiated": symptom.differentiated}
        item = {"call": call, "change": symptom.change, "more": more}
        return list(self.first.ask("nearby", [item], EAGER)[0].get("values", ["nan"]))

    def _eager(
        self, items: Sequence[Entry], worker: Worker, seconds: float = math.inf
    ) -> list[Tried]:
        if self.baseline:
            return _held_against(self.baseline, self.candidate, items, worker, seconds)
        return [
            Tried("parts" in answer, _failure(answer) if _is_never_right(answer) else None)
            for answer in self.candidate.ask("make", items, worker, seconds)
        ]


def _is_never_right(answer: Entry) -> bool:
    return "died" in answer or bool(_INTERNAL.search(answer.get("raised", "")))


def _held_against(
    reference: Lane,
    subject: Lane,
    items: Sequence[Entry],
    worker: Worker = EAGER,
    seconds: float = math.inf,
    backend: str = "",
) -> list[Tried]:
    """The reference gives digests, so only what differs from those travels, and is judged."""
    made = reference.ask("make", items, worker, seconds)
    tried = [Tried(is_valid=False)] * len(made)
    valid = [index for index, answer in enumerate(made) if "parts" in answer]

    def again(index: int, **more: object) -> Entry:
        known = {"differentiated": made[index]["differentiated"], "wants_gradient": False}
        return {**items[index], "more": known | more}

    plan = [again(index, expected=made[index]["parts"], backend=backend) for index in valid]
    differing: dict[int, Entry] = {}
    for index, answer in zip(
        valid, _all(subject, "make", plan, COMPILING.get(backend, worker)), strict=False
    ):
        if answer.get("parts"):
            differing[index] = again(index, after=answer["parts"], texts=answer["texts"])
        elif "parts" in answer:
            tried[index] = Tried(is_valid=True)
        elif symptom := _failure(answer, made[index], backend):
            tried[index] = Tried(True, symptom)
    for index, answer in zip(
        differing, _all(reference, "judge", [*differing.values()], worker), strict=False
    ):
        if "change" in answer:
            tried[index] = Tried(True, _changed(answer["change"], made[index], backend))
        elif not answer or "chose_otherwise" in answer:
            tried[index] = Tried(is_valid=True)
    return tried


def _all(lane: Lane, step: str, items: Sequence[Entry], worker: Worker) -> Iterator[Entry]:
    for _ in range(_MOST_DEATHS):
        if items:
            yield from (answers := lane.ask(step, items, worker))
            items = items[len(answers) :]


def _failure(answer: Entry, made: Entry | None = None, backend: str = "") -> Symptom | None:
    kind: Kind = "crashes" if "died" in answer else "raises"
    if "died" in answer:
        is_hang = answer["died"] in (signal.SIGPROF, signal.SIGALRM)
        what = HANG if is_hang else signal_name(answer["died"])
    else:
        what = answer.get("raised", "")
    if not what or _OUT_OF_MEMORY.search(what):
        return None
    differentiated = made["differentiated"] if made else ()
    return Symptom(kind, "compiled" if backend else kind, what, differentiated=differentiated)


def _changed(change: Entry, made: Entry, backend: str) -> Symptom | None:
    """Too few draws cannot tell another stream from a wrong one, and compiled code has its own."""
    kind: Kind = "values"
    aspect = aspect_of(change["part"])
    if made["has_drawn"] and "attribute" not in change:
        if backend or not change["is_random"]:
            return None
        kind = aspect = "random"
    what, aspect = change.get("attribute", ""), "compiled" if backend else aspect
    return Symptom(kind, aspect, what, change, made["differentiated"], made["has_drawn"])
