"""Makes a recorded call again, on the inputs that it had or on others close to them."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Iterator, Sequence

import torch

from . import program
from .state import state_of_torch
from .tensors import Store

_MOST_PARTS = 2000
_NARROW = re.compile(r"torch\.(b?float16|float32|complex64)\b")


class Making:
    """A part of a result is named by the expression that gives it, such as `result[0]`.

    An input is a part too, if the call writes to it.
    """

    def __init__(self, sample: program.Sample, store: Store) -> None:
        self.sample, self._store = sample, store
        self.differentiated: Sequence[str] = sample.get("differentiated") or ()
        self.has_drawn = False
        self.switch_to(sample["state"])

    def switch_to(self, state: dict[str, Any]) -> None:
        run(program.switches(state, state_of_torch()), {})

    def values(self, number: int) -> Any:
        tensor = self.sample["tensors"][number]
        return self._store.get(tensor["digest"], tensor["dtype"], tensor["stored_shape"])

    def prepare(
        self, change: Callable[[Any], Any] = lambda tensor: tensor, *, widen: bool = False
    ) -> dict[str, Any]:
        """Give the variables that the call reads."""
        variables: dict[str, Any] = {"stored": lambda number: change(self.values(number))}
        if self.sample["checkpoint"]:
            variables["checkpoint"] = self._store.path(self.sample["checkpoint"])
        run(program.inputs(self.sample, "stored({})".format), variables, widen=widen)
        return variables

    def forward(self, variables: dict[str, Any], seed: int = 0, *, widen: bool = False) -> None:
        torch.default_generator.manual_seed(seed)
        if _has_gpu():  # without one, torch would keep a traceback for each call
            torch.cuda.manual_seed_all(seed)
        state = self._state_of_generators()
        run(program.call(self.sample), variables, widen=widen)
        self.has_drawn = not all(map(torch.equal, state, self._state_of_generators()))

    def _state_of_generators(self) -> list[Any]:
        on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        return [torch.default_generator.get_state(), *on_gpus]

    def backward(self, variables: dict[str, Any]) -> None:
        run(program.backward(self.sample, self.differentiated), variables)

    def parts(
        self,
        change: Callable[[Any], Any] = lambda tensor: tensor,
        seed: int = 0,
        *,
        widen: bool = False,
    ) -> dict[str, Any]:
        """Make the call, forward and backward. `widen` has it work in float64."""
        variables = self.prepare(change, widen=widen)
        self.forward(variables, seed, widen=widen)
        self.backward(variables)
        return {**parts_of(variables), **self.inputs(variables)}

    def inputs(self, variables: dict[str, Any]) -> dict[str, Any]:
        return {f"x{n}": variables[f"x{n}"] for n in range(len(self.sample["tensors"]))}


def run(lines: Sequence[str], variables: dict[str, Any], *, widen: bool = False) -> None:
    if not lines:
        return
    source = "\n".join(lines)
    if widen:
        source = _NARROW.sub(
            lambda m: "torch.cdouble" if "complex" in m[0] else "torch.double", source
        )
    variables["torch"] = torch
    exec(_compiled(source), variables)


@functools.lru_cache(4096)
def _compiled(source: str) -> Any:
    return compile(source, "<call>", "exec")


@functools.lru_cache(None)
def _has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def widened(tensor: Any) -> Any:
    if tensor.is_complex():
        return tensor.to(torch.complex128)
    return tensor.double() if tensor.is_floating_point() else tensor


def parts_of(variables: dict[str, Any]) -> dict[str, Any]:
    """The tensors, numbers and strings in the result and in the gradients."""
    names = [name for name in ("result", "gradients") if name in variables]
    found = (part for name in names for part in _parts(name, variables[name]))
    return dict(part for part, _ in zip(found, range(_MOST_PARTS)))


def differentiable(variables: dict[str, Any]) -> list[str]:
    parts = parts_of(variables).items()
    return [name for name, part in parts if getattr(part, "requires_grad", False)]


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        if value.is_nested:
            yield from _parts(f"{name}.unbind()", value.unbind())
        elif value.is_quantized:
            yield f"{name}.dequantize()", value.dequantize()
        elif value.layout != torch.strided:
            yield f"{name}.to_dense()", value.to_dense()
        elif not value.is_meta:
            yield name, value
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from _parts(f"{name}[{index}]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if type(key) in (str, int):
                yield from _parts(f"{name}[{key!r}]", item)
    elif type(value) in (bool, int, float, str):
        yield name, value
