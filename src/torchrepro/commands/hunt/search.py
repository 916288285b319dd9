"""Shares a hunt's time among its functions, torch.compile, and what has been found."""

import functools
import heapq
import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from torchrepro.commands.hunt.causes import Cause, Key, Suspect, cause_of
from torchrepro.commands.hunt.proofs import Prover
from torchrepro.commands.hunt.symptoms import Bench, Symptom
from torchrepro.commands.hunt.undefined import is_undefined
from torchrepro.core.errors import BuildError
from torchrepro.engine.lanes import Worker
from torchrepro.inside.hunt.calls import Call, oddities, pairs_of
from torchrepro.inside.hunt.mutations import call_at, varied

READING = Worker("reading", 120)  # the one that imports torch's own tests
_SLICE = 0.08  # seconds, for the first build's part of a batch
_LARGEST_BATCH = 400
_MOST_WEIGHT = 10
_COMPILE_SHARES = {"aot_eager": 0.12, "inductor": 0.08}  # of the time
_LEAST_FOR_INDUCTOR = 40  # seconds of its share, which its first compilation can take
_PROVING_FROM = 0.4  # of the budget; by then the plainest example of most causes has been seen
_MOST_EXAMPLES = 3  # that are tried of one symptom of one function
Task = Callable[[Bench], None]


class _Turn(NamedTuple):
    had: float  # seconds so far, divided by the weight
    place: int
    function: str
    weight: float = 0  # until its seeds are read
    next_call: int = 0


class Search:
    """Each lane's thread calls `work`. A task runs outside the lock, and takes it to report."""

    def __init__(
        self, prover: Prover, seeds: Path, seed: int, seconds: float, reported: Collection[str]
    ) -> None:
        self._prover, self._seeds, self._seed, self._reported = prover, seeds, seed, reported
        self._seconds, self._began = seconds, time.monotonic()
        self.lock = threading.Lock()
        self._turns: list[_Turn] = []
        self._functions_left = 0  # but for those that have turned out to have no seeds
        self._backends: list[str] = []
        self._to_compile: Iterator[tuple[int, str]] = iter(())
        self._examples: dict[Key, list[Suspect]] = {}  # that have no cause yet, the plainest first
        self._placed: dict[Key, int] = {}  # the fewest oddities of an example that has one
        self._tries: Counter[Key] = Counter()
        self._proving = 0.0  # seconds so far
        self._being_proved: set[Key] = set()
        self.causes: dict[Key, Cause] = {}
        self.lone_crashes: set[str] = set()
        self.valid: Counter[str] = Counter()
        self.calls = self.compiled = 0
        self.why_not_compiled: dict[str, str | None] = {}  # by backend, once that was tried
        self.is_stopped = False
        self.spent: dict[str, float] = dict.fromkeys(("eager", *_COMPILE_SHARES), 0.0)

    def begin(self, functions: Sequence[str], lanes: int) -> None:
        self._began, self._functions_left = time.monotonic(), len(functions)
        order = sorted(functions, key=lambda name: random.Random(f"{self._seed} {name}").random())
        self._turns = [_Turn(0, place, function) for place, function in enumerate(order)]
        self._to_compile = ((turn, function) for turn in itertools.count() for function in order)
        has_time = self._seconds * lanes * _COMPILE_SHARES["inductor"] >= _LEAST_FOR_INDUCTOR
        self._backends = list(_COMPILE_SHARES) if has_time else ["aot_eager"]

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def unplaced(self) -> list[Suspect]:
        return [examples[0] for examples in self._examples.values()]

    @property
    def not_reached(self) -> list[str]:
        return sorted(turn.function for turn in self._turns if not turn.weight)

    def work(self, bench: Bench) -> None:
        while not self.is_stopped:
            with self.lock:
                task = self._next_task()
            if task:
                task(bench)
            elif self.elapsed < self._seconds and self._functions_left:
                time.sleep(0.05)  # there are fewer functions than lanes
            else:
                return

    def _next_task(self) -> Task | None:
        share = self.elapsed / self._seconds
        has_met_all = not self._turns or self._turns[0].had > 0
        # Proving must not starve the search, so it has at most half of the time until the end.
        may_prove = (
            has_met_all and share >= _PROVING_FROM and self._proving < sum(self.spent.values())
        )
        if (may_prove or share >= 1) and (task := self._settling()):
            return functools.partial(self._timed, task)
        if share >= 1:
            return None
        for backend in self._backends if has_met_all and self.valid else ():
            has_room = backend != "inductor" or self._seconds - self.elapsed > _LEAST_FOR_INDUCTOR
            due = _COMPILE_SHARES[backend] * sum(self.spent.values()) - self.spent[backend]
            if has_room and due > 1 and not self.why_not_compiled.get(backend):
                self.spent[backend] += 1  # so that the other lanes do not all start one too
                return functools.partial(self._compile, backend, *next(self._to_compile))
        return functools.partial(self._visit, heapq.heappop(self._turns)) if self._turns else None

    def _timed(self, task: Task, bench: Bench) -> None:
        began = time.monotonic()
        task(bench)
        with self.lock:
            self._proving += time.monotonic() - began

    def _settling(self) -> Task | None:
        for key, examples in self._examples.items():
            del self._examples[key]
            self._tries[key] += 1
            return functools.partial(self._place, key, examples)
        for key, cause in self.causes.items():
            is_due = key not in self._being_proved and cause.marks.isdisjoint(self._reported)
            if is_due and (suspect := cause.next_to_prove()):
                self._being_proved.add(key)
                return functools.partial(self._prove, key, suspect)
        return None

    def _visit(self, turn: _Turn, bench: Bench) -> None:
        """Make the next calls of the function that has had the least of its share."""
        function, weight = turn.function, turn.weight or self._read_seeds(turn.function, bench)
        if not weight:
            with self.lock:
                self._functions_left -= 1
            return
        began = time.monotonic()
        numbers = range(turn.next_call, turn.next_call + _LARGEST_BATCH)
        items = [{"function": function, "seed": self._seed, "number": one} for one in numbers]
        tried = bench.batch(items, _SLICE)
        for number, one in zip(numbers, tried, strict=False):
            if one.symptom:
                self._suspect(call_at(self._seeds_of(function), self._seed, number), one.symptom)
        took = time.monotonic() - began
        later = _Turn(
            turn.had + took / weight, turn.place, function, weight, numbers[0] + len(tried)
        )
        with self.lock:
            self.calls += len(tried)
            self.valid.update(function for one in tried if one.is_valid)
            self.spent["eager"] += took
            heapq.heappush(self._turns, later)

    def _read_seeds(self, function: str, bench: Bench) -> float:
        """Give the function's weight: the more arguments it has, the more there is to try."""
        seeds = bench.first.ask("seeds", [{"function": function}], READING)[0].get("seeds", [])
        try:
            (self._seeds / function).write_text(json.dumps(seeds))
        except OSError as error:
            raise BuildError(f"{self._seeds} cannot be written to: {error.strerror}") from None
        return (
            min(_MOST_WEIGHT, 3 + sum(len(pairs_of(one)) for one in seeds) / len(seeds))
            if seeds
            else 0
        )

    def _seeds_of(self, function: str) -> list[Call]:
        return _read(self._seeds / function)

    def _compile(self, backend: str, turn: int, function: str, bench: Bench) -> None:
        """It costs a thousand eager calls, so only calls that a program could make are tried."""
        began = time.monotonic()
        if backend not in self.why_not_compiled:
            self.why_not_compiled[backend] = bench.why_not_compiling(backend)
        is_of_use = self.valid[function] and not self.why_not_compiled[backend]
        seeds = self._seeds_of(function) if is_of_use else []
        chance = random.Random(f"{self._seed} {function} compiled {turn}").random
        for call in (varied(seeds, chance) for _ in range(20 if seeds else 0)):
            if not oddities(call) and call["threads"] == 1:
                tried = bench.compiled(call, backend)
                if tried.symptom:
                    self._suspect(call, tried.symptom, backend)
                with self.lock:
                    self.calls, self.compiled = self.calls + 1, self.compiled + tried.is_valid
                if tried.is_valid:
                    break
        with self.lock:
            self.spent[backend] += time.monotonic() - began - 1

    def _suspect(self, call: Call, symptom: Symptom, backend: str = "") -> None:
        suspect = Suspect(call, symptom, backend)
        key, oddness = (suspect.id, symptom.gist), suspect.plainness[0]
        with self.lock:
            is_news = key not in self._placed or oddness == 0 < self._placed[key]
            if is_news and self._tries[key] < _MOST_EXAMPLES and not is_undefined(call, symptom):
                examples = sorted(
                    [*self._examples.get(key, ()), suspect], key=lambda one: one.plainness
                )
                self._examples[key] = examples[:_MOST_EXAMPLES]

    def _place(self, key: Key, examples: list[Suspect], bench: Bench) -> None:
        for suspect in examples:
            if found := cause_of(suspect, bench):
                with self.lock:
                    cause = self.causes.setdefault(found[0], Cause(found[1]))
                    cause.untried.append(suspect)
                    cause.marks.add(suspect.mark)
                    self._placed[key] = suspect.plainness[0]
                return
        if examples[0].symptom.kind == "crashes":
            with self.lock:
                self.lone_crashes.add(examples[0].id)

    def _prove(self, key: Key, suspect: Suspect, bench: Bench) -> None:
        proven = self._prover.prove(suspect, bench)
        with self.lock:
            cause = self.causes[key]
            cause.untried = [one for one in cause.untried if one is not suspect]
            cause.refuted += [] if proven else [suspect]
            cause.proven = proven or cause.proven
            self._being_proved.remove(key)


@functools.lru_cache(64)
def _read(path: Path) -> list[Call]:
    seeds: list[Call] = json.loads(path.read_bytes())
    return seeds
