"""Goes through a plan of recorded calls, and writes a line for each, so that a crash loses one."""

from __future__ import annotations

import ctypes
import itertools
import json
import sys
import time
import timeit
import warnings
from typing import Any

import torch

from .judging import facts_of, judge
from .making import Making, differentiable, parts_of
from .state import state_of_torch
from .tensors import Store, Unfit
from .text import shortened
from .usage import memory

_SECONDS_OF_REPEATS = 0.25
_MOST_REPEATS = 200


def make(making: Making, store: Store) -> dict[str, Any]:
    """Say what the call gives. Against `expected`, store the parts that differ and give those."""
    sample, variables = making.sample, making.prepare()
    inputs = making.inputs(variables)
    versions = {name: tensor._version for name, tensor in inputs.items()}
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        making.forward(variables)
    if sample.get("wants_gradient"):
        making.differentiated = differentiable(variables)
    making.backward(variables)
    made, expected = parts_of(variables), sample.get("expected")
    written = [
        name
        for name, tensor in inputs.items()
        if name in (expected or ())
        or (tensor._version != versions[name] and not any(tensor is one for one in made.values()))
    ]
    made.update((name, inputs[name]) for name in written)
    facts = {name: facts_of(part) for name, part in made.items()}
    if expected is not None:
        changed = [name for name in (*expected, *written) if facts.get(name) != expected.get(name)]
        facts = {name: facts.get(name, {}) for name in changed}
        for name in facts:
            if "digest" in facts[name]:
                store.put(made[name])
    return {
        "parts": facts,
        "differentiated": making.differentiated,
        "has_drawn": making.has_drawn,
        "warned": [one.category.__name__ for one in warned],
    }


def measure(making: Making, _: Store) -> dict[str, Any]:
    """The least time that it takes, the memory that it needs, and what it keeps of that."""

    def once() -> float:
        variables = making.prepare()
        began = time.perf_counter()
        making.forward(variables)
        making.backward(variables)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter() - began

    once()
    held = _memory_in_use()
    with open("/proc/self/clear_refs", "w") as kernel:
        kernel.write("5")  # the peak starts again from here
    seconds, until = [once()], time.monotonic() + _SECONDS_OF_REPEATS
    peak = memory("VmHWM") - held
    repeats = min(_MOST_REPEATS, making.sample["calls"])
    while len(seconds) < 3 or (len(seconds) < repeats and time.monotonic() < until):
        seconds.append(once())
    return {"seconds": min(seconds), "peak": peak, "kept": (_memory_in_use() - held) / len(seconds)}


def _memory_in_use() -> int:
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return memory()


_STEPS = {
    "make": make,
    "judge": lambda making, store: judge(making, making.sample["after"], store),
    "measure": measure,
}


def main(step: str, plan: str, answers: str, done: int, tensors: str, limit: int) -> None:
    store, hook = Store(tensors, limit), sys.modules["_torchrepro_hook"]
    warnings.simplefilter("ignore")
    with open(plan, encoding="utf-8") as samples, open(answers, "a", encoding="utf-8") as output:
        build = {"state": state_of_torch()}
        if step == "measure":  # a script's own yardstick, on whichever machine it runs
            build["yardstick"] = min(timeit.repeat("sum(range(10**6))", number=1))  # type: ignore[assignment]
        print(json.dumps({"build": build}), file=output, flush=True)
        for line in itertools.islice(samples, done, None):
            hook.say_it_goes_on()
            try:
                answer = _STEPS[step](Making(json.loads(line), store), store)
            except Unfit as unfit:
                answer = {"why": str(unfit)}
            except OSError as error:
                answer = {"lost": error.strerror} if error.errno else raised(error)
            except Exception as error:
                answer = raised(error)
            print(json.dumps(answer), file=output, flush=True)


def raised(error: Exception) -> dict[str, Any]:
    return {"raised": f"{type(error).__name__}: {shortened(str(error))}"}
