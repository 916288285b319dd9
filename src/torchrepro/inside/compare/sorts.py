"""The sorts of values on which a function may take another path: a NaN, a tie, a masked row."""

from __future__ import annotations

import math
import re
from typing import Any, Iterator, Sequence

import torch

_HAS_A_KINK = re.compile(r"clamp|clip|hardtanh|threshold|shrink|^f?(max|min)(imum)?$")
# Beyond each, something overflows or loses digits: exp, a power of two, float16, a whole number.
_SIZES = (11, 88, 127, 65504, 2**24, 2**31)
_LARGEST_WEIGHT = 100_000  # elements; a larger parameter costs more to look at than to use
_MASKED = -1e4


def sorts_of(name: str, tensors: Sequence[Any], others: Sequence[Any]) -> set[str]:
    """`others` are the call's arguments as they were given."""
    sorts: set[str] = set()
    for number, tensor in enumerate(tensors[:6]):
        is_weight = type(tensor) is torch.nn.Parameter and tensor.numel() > _LARGEST_WEIGHT
        if tensor.numel() and not (is_weight or tensor.is_complex()):
            sorts.update(f"{number} {sort}" for sort in _sorts_in(tensor.detach()))
    if tensors and _HAS_A_KINK.search(name):
        bounds = [*(other for other in others if type(other) in (int, float)), *tensors[1:]]
        if any((tensors[0] == bound).any() for bound in bounds):
            sorts.add("tie")
    return sorts


def _sorts_in(tensor: Any) -> Iterator[str]:
    if tensor.dtype is torch.bool:
        if tensor.dim() > 1:
            yield "rows" if tensor.any(-1).all() else "empty row"
            yield "full row" if tensor.all(-1).any() else "rows"
        return
    least, most = (bound.item() for bound in torch.aminmax(tensor))
    if math.isnan(least):
        yield "nan"
        return
    if math.isinf(least) or math.isinf(most):
        yield "infinite"
    if least < 0:
        yield "negative"
    yield from (f"over {size}" for size in _SIZES if max(-least, most) > size)
    if least < most:
        yield "varied"
    if least <= 0 <= most and not tensor.all():
        yield "zero"
    if least <= _MASKED and tensor.dim() > 1 and tensor.amax(-1).amin() <= _MASKED:
        yield "empty row"
