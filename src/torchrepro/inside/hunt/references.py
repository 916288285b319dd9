"""What an element should be, by means that do not go through the code that differs."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..compare import program
from ..compare.making import Making, run, widened
from ..compare.rounding import typical_size

_NARROW = (torch.float32, torch.float16, torch.bfloat16, torch.complex64)
_STEP = 1e-6
_SHAKE = 1e-5


def reference(making: Making, change: dict[str, Any]) -> dict[str, Any]:
    """Give its `value` and the `method`, or that there is a `kink`, or nothing."""
    part, position = change["part"], change["position"]
    if program.aspect_of(part) == "gradient":
        return _slope(making, program.leaves(making.sample)[int(part[10:-1])], position)
    own, wide = (making.parts(), making.parts(widened, widen=True))
    if own[part].dtype not in _NARROW or wide[part].dtype in _NARROW:
        return {}
    value = wide[part].to(own[part].dtype).flatten()[position].item()
    return {"method": "float64", "value": repr(value)}


def nearby(making: Making, change: dict[str, Any]) -> list[str]:
    """The element on inputs that are a little off, and so neither tied nor exactly singular."""

    def shaken(tensor: Any) -> Any:
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        noise = torch.rand(tensor.shape, generator=generator) - 0.5
        return tensor + (_SHAKE * (typical_size(tensor) or 1) * noise).to(tensor.dtype)

    generator = torch.Generator().manual_seed(0)
    made = (making.parts(shaken)[change["part"]] for _ in range(4))
    return [repr(part.flatten()[change["position"]].item()) for part in made]


def _slope(making: Making, leaf: str, position: int) -> dict[str, Any]:
    tensor = making.sample["tensors"][int(leaf[1:])]
    if "complex" in tensor["dtype"] or tensor["shape"] != tensor["stored_shape"]:
        return {}

    def total(step: float) -> float:
        variables = making.prepare(widened, widen=True)
        moved = torch.zeros(tensor["shape"], dtype=torch.float64)
        moved.view(-1)[position] = step
        variables[leaf].data += moved
        making.forward(variables, widen=True)
        run(program.weights(making.differentiated), variables)
        outputs = variables["outputs"]
        weights = [1] * len(outputs) if making.sample["is_summed"] else variables["weights"]
        return sum(float((y * weight).sum()) for y, weight in zip(outputs, weights))

    step = _STEP * max(1, abs(making.values(int(leaf[1:])).flatten()[position].item()))
    middle = total(0)
    left, right = (middle - total(-step)) / step, (total(step) - middle) / step
    if not math.isfinite(left + right) or abs(middle) > 1e4:  # which would drown so small a step
        return {}
    if math.isclose(left, right, rel_tol=1e-2, abs_tol=1e-3):
        return {"method": "finite differences", "value": repr(round((left + right) / 2, 4) + 0.0)}
    return {"kink": True}
