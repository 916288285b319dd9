"""How far one build's output may lie from another's by rounding alone.

The measure is the baseline's own error: against the same call in float64, against itself, and
against itself on inputs that are rounded another way.
"""

from __future__ import annotations

import math
from typing import Any, Iterator, NamedTuple

import torch

from .making import widened

MARGIN = 8  # times the baseline's own error
_CHUNK = 1 << 18  # elements, so that a large output needs little more memory
_DOUBLE_UNIT = 1e-14  # float64 has no wider type that would show its error
_MOST_RELATIVE = 32  # units; an error beyond this is taken for cancellation, and is absolute
HUGE = 1e30  # such a number is a mask


class Excess(NamedTuple):
    """The elements that lie beyond rounding, and the one that does so most."""

    elements: int
    position: int
    before: Any
    after: Any
    allowed: float


class Rounding:
    """Each element may be off by a share of itself, and by an amount that is the same for all."""

    def __init__(self, before: Any, scale_of_inputs: float) -> None:
        self._before = before
        self._is_exact = not (before.is_floating_point() or before.is_complex())
        self._unsteady = torch.zeros(before.numel() if self._is_exact else 0, dtype=torch.bool)
        kind = torch.finfo(torch.float64 if self._is_exact else before.dtype)
        self._unit = max(kind.eps / 2, _DOUBLE_UNIT)
        self._most_relative = self._unit * (_MOST_RELATIVE if kind.bits > 16 else 1)
        typical = typical_size(before) or scale_of_inputs
        self._relative = self._unit
        self._absolute = self._unit * (typical + kind.tiny) + torch.finfo(torch.float32).tiny

    @property
    def is_vague(self) -> bool:
        """Whether so much is allowed that a real change could hide in it."""
        return self._absolute * MARGIN > 0.5 * largest_size(self._before) > 0

    def is_far_from(self, other: Any) -> bool:
        """Whether no rounding could lead from the baseline's result to this one."""
        limit = 0 if self._is_exact else math.sqrt(self._unit) * largest_size(self._before)
        if other.shape != self._before.shape:
            return True
        return any(error.max() > limit for _, _, error in self._errors(other))

    def allow_for(self, other: Any) -> None:
        """Take in another result of the baseline's, which is as right as the first."""
        if not isinstance(other, torch.Tensor) or other.shape != self._before.shape:
            return
        if self._is_exact:
            self._unsteady |= (other != self._before).flatten().cpu()
            return
        for _, before, error in self._errors(other):
            shares = (error / before).nan_to_num(0, 0, 0)
            self._relative = min(self._most_relative, max(self._relative, shares.max().item()))
        for _, before, error in self._errors(other):
            rest = (error - self._relative * before).nan_to_num(0, 0, 0)
            self._absolute = max(self._absolute, rest.max().item())

    def allow_for_share(self, other: Any, share: float) -> None:
        """Take in a share of the way to a result whose inputs were moved further than rounding."""
        if not self._is_exact and other.shape == self._before.shape:
            self.allow_for(self._before + share * (other - self._before))

    def excess(self, after: Any) -> Excess | None:
        elements, worst, most = 0, None, 1.0
        for start, before, error in self._errors(after):
            if self._is_exact:
                allowed = torch.zeros_like(error)
                is_steady = ~self._unsteady[start : start + len(error)].to(error.device)
                ratios = torch.where((error > 0) & is_steady, math.inf, 0.0)
            else:
                allowed = MARGIN * (self._relative * before.nan_to_num(0, 0) + self._absolute)
                ratios = torch.where(error == 0, 0.0, error / allowed)
            elements += int((ratios > 1).sum())
            # Of several that are about as far off, the first is the plainest to show.
            index = int((ratios >= 0.5 * ratios.max()).logical_and(ratios > 1).byte().argmax())
            if ratios[index] > most * (2 if worst else 1):
                most, worst = ratios[index].item(), (start + index, allowed[index].item())
        if worst is None:
            return None
        index, allowed = worst
        return Excess(elements, index, _at(self._before, index), _at(after, index), allowed)

    def _errors(self, other: Any) -> Iterator[tuple[int, Any, Any]]:
        """For each chunk, the baseline's sizes and the distances. A new NaN is infinitely far."""
        flat = self._before.flatten(), other.flatten().to(self._before.device)
        for start in range(0, len(flat[0]), _CHUNK):
            before, after = (widened(one[start : start + _CHUNK]) for one in flat)
            is_same = (before == after) | ((before != before) & (after != after))
            if self._is_exact:
                yield start, before, (~is_same).double()
            else:
                error = (before - after).abs().nan_to_num(math.inf, math.inf)
                yield start, before.abs(), error.masked_fill(is_same, 0)


def _at(tensor: Any, index: int) -> Any:
    return tensor.flatten()[index].item()


def _some_sizes(tensor: Any) -> Any:
    flat = tensor.flatten()
    sizes = widened(flat[:: (len(flat) // _CHUNK) | 1]).to(torch.complex128).abs()
    return sizes[(sizes > 0) & (sizes < HUGE)]


def typical_size(tensor: Any) -> float:
    """Of its elements that are not 0."""
    sizes = _some_sizes(tensor)
    return float(sizes.median()) if len(sizes) else 0.0


def largest_size(tensor: Any) -> float:
    sizes = _some_sizes(tensor)
    return float(sizes.max()) if len(sizes) else 0.0
