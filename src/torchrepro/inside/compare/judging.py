"""Decides, on the baseline, whether what the candidate gave for a call is a difference."""

from __future__ import annotations

import contextlib
import ctypes
import math
from typing import Any, Iterator

import torch

from .making import Making, widened
from .names import CHOOSING
from .rounding import HUGE, Excess, Rounding, typical_size
from .tensors import Store, coarsen, dense, digest_of

_M_PERTURB = -6
_OTHER_SEEDS = range(1, 7)
_ENOUGH_DRAWS = 256  # elements, to tell one distribution from another
_DOUBLES = ("torch.float64", "torch.complex128")
_SHAKE = 2**-24
_SHARE_OF_SHAKE = 2**-20  # leaves as much as 8 cleared bits, and next to nothing of a jump


def judge(making: Making, after: dict[str, Any], store: Store) -> dict[str, Any]:
    """`after` has the candidate's parts that are not the baseline's to the bit.

    Gives the `change` in the first part that has one, or `why` it cannot tell, or nothing.
    """
    with unwritten_memory_holds(0x55):
        before = _detached(making.parts(), after)
    changes = [_change_of_form(name, before[name], after[name]) for name in before]
    if any(changes):
        return {"change": next(filter(None, changes))}
    theirs = {
        name: store.get(part["digest"], part["dtype"], part["shape"])
        for name, part in after.items()
        if isinstance(before.get(name), torch.Tensor)
    }
    if _is_another_of_equals(making, before, theirs):
        return {"chose_otherwise": True}
    scale = typical_size(making.values(0)) if making.sample["tensors"] else 0.0
    roundings = {name: Rounding(before[name], scale) for name in theirs}
    with unwritten_memory_holds(0xAA):
        again = _detached(making.parts(), theirs)
    if any(rounding.is_far_from(again[name]) for name, rounding in roundings.items()):
        return {"why": "it differs from itself on the baseline"}
    _allow_for(again, roundings, making)
    del again
    excesses = _excesses(roundings, theirs)
    if excesses:  # most are within the least that is allowed, and need no more work
        _measure_own_error(making, roundings)
        excesses = _excesses(roundings, theirs)
    if not excesses:
        is_vague = any(rounding.is_vague for rounding in roundings.values())
        return {"why": "rounding alone can change its result altogether"} if is_vague else {}
    name, excess = next(iter(excesses.items()))  # a gradient is news only if the output is the same
    change = {"part": name, "size": before[name].numel(), **excess._asdict()}
    change.update(before=repr(excess.before), after=repr(excess.after))
    change["is_random"] = making.has_drawn and _are_other_draws(making, before, theirs, excesses)
    return {"change": change}


def _detached(parts: dict[str, Any], wanted: Any) -> dict[str, Any]:
    return {
        name: part.detach().resolve_conj() if isinstance(part, torch.Tensor) else part
        for name, part in parts.items()
        if name in wanted
    }


@contextlib.contextmanager
def unwritten_memory_holds(byte: int) -> Iterator[None]:
    """An output that is left undefined then shows itself, by differing from one run to the next."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    mallopt(_M_PERTURB, byte)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


def facts_of(part: Any) -> dict[str, Any]:
    """What is enough to tell that two parts are the same to the bit."""
    if not isinstance(part, torch.Tensor):
        return {"value": repr(part)}
    return {"digest": digest_of(dense(part)), "dtype": str(part.dtype), "shape": list(part.shape)}


def _change_of_form(name: str, before: Any, after: dict[str, Any]) -> dict[str, Any] | None:
    """A part that is gone, or has another dtype or shape, or is another plain value."""
    if not isinstance(before, torch.Tensor):
        forms = {"": (repr(before), after.get("value"))}
        with contextlib.suppress(TypeError, ValueError, KeyError):
            if math.isclose(before, float(after["value"]), rel_tol=1e-6):
                return None
    elif "digest" not in after:
        forms = {".shape": (repr(tuple(before.shape)), None)}
    else:
        forms = {
            ".dtype": (str(before.dtype), after["dtype"]),
            ".shape": (repr(tuple(before.shape)), repr(tuple(after["shape"]))),
        }
    for attribute, (was, now) in forms.items():
        if was != now:
            return {"part": name, "attribute": attribute, "before": was, "after": now or "missing"}
    return None


def _is_another_of_equals(making: Making, before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Whether only indices differ, and they point to equal elements. Gradients then may too."""
    outputs = [name for name in after if name.startswith("result")]
    if not (outputs and CHOOSING.fullmatch(making.sample["function"].rpartition(".")[2])):
        return False
    values = making.values(0).expand(making.sample["tensors"][0]["shape"])
    return all(
        after[name].dtype == torch.int64 and _choose_alike(values, before[name].cpu(), after[name])
        for name in outputs
    )


def _choose_alike(values: Any, first: Any, second: Any) -> bool:
    for dimension in range(values.dim()):
        with contextlib.suppress(RuntimeError, IndexError):  # it is not this dimension
            if first.numel() == 1:
                chosen = [values.flatten()[indices] for indices in (first, second)]
            else:
                both = (
                    i if i.dim() == values.dim() else i.unsqueeze(dimension)
                    for i in (first, second)
                )
                chosen = [values.gather(dimension, indices) for indices in both]
            if ((chosen[0] == chosen[1]) | (chosen[0] != chosen[0])).all():
                return True
    return False


def _excesses(roundings: dict[str, Rounding], after: dict[str, Any]) -> dict[str, Excess]:
    found = {name: rounding.excess(after[name]) for name, rounding in roundings.items()}
    return {name: excess for name, excess in found.items() if excess}


def _measure_own_error(making: Making, roundings: dict[str, Rounding]) -> None:
    def rounded_otherwise(tensor: Any) -> Any:
        if tensor.element_size() > 2 and tensor.is_floating_point():
            coarse = tensor.clone()
            coarsen(coarse, 2 if tensor.dtype is torch.float32 else 8)
            return _with_masks_of(tensor, coarse)
        return tensor

    for change, widen in ((widened, True), (rounded_otherwise, False)):
        with contextlib.suppress(Exception):  # not every function has a kernel for float64
            _allow_for(_detached(making.parts(change, widen=widen), roundings), roundings, making)
    # Doubles have no wider type, and one that was a float32 or is whole has no last bits to clear.
    if any(tensor["dtype"] in _DOUBLES for tensor in making.sample["tensors"]):
        with contextlib.suppress(Exception):  # a shaken input may be refused
            for name, part in _detached(making.parts(_shaken), roundings).items():
                roundings[name].allow_for_share(part, _SHARE_OF_SHAKE)


def _shaken(tensor: Any) -> Any:
    if str(tensor.dtype) not in _DOUBLES:
        return tensor
    scatter = (1e4 * tensor.abs()).sin()  # of the value alone, so that ties stay ties
    return _with_masks_of(tensor, tensor * (1 + _SHAKE * scatter))


def _with_masks_of(tensor: Any, moved: Any) -> Any:
    """A mask that moved would allow so much that no other element could differ."""
    return moved.where(tensor.abs() < HUGE, tensor)


def _allow_for(parts: dict[str, Any], roundings: dict[str, Rounding], making: Making) -> None:
    for name, part in parts.items():
        # Another dtype may draw other numbers, which says nothing about rounding.
        if not (making.has_drawn and roundings[name].is_far_from(part)):
            roundings[name].allow_for(part)


def _are_other_draws(
    making: Making, before: dict[str, Any], after: dict[str, Any], names: Any
) -> bool:
    """Whether the candidate's parts are as another seed would give them on the baseline."""
    others = [_detached(making.parts(seed=seed), names) for seed in _OTHER_SEEDS]
    for name in names:
        ours, theirs = _sampled(before[name]), _sampled(after[name])
        draws = [_sampled(other[name]) for other in others]
        if ours.isfinite().all() and not theirs.isfinite().all():
            return False
        apart = [(draw - ours).norm() for draw in draws]
        if not max(apart) or (theirs - ours).norm() < 0.01 * min(apart):
            return False
        if len(ours) > 3 and _angle(ours, theirs) < 1e-3 * min(_angle(ours, one) for one in draws):
            return False  # the same draws, on another scale
        sizes = torch.stack([draw.norm() for draw in (ours, *draws)])
        is_off = (theirs.norm() - sizes.mean()).abs() > 15 * sizes.std() + 0.05 * sizes.mean()
        if len(ours) >= _ENOUGH_DRAWS and is_off:
            return False
    return True


def _sampled(tensor: Any) -> Any:
    flat = tensor.flatten()[: 1 << 16].cpu()
    return (flat.real if flat.is_complex() else flat).double()


def _angle(first: Any, second: Any) -> float:
    """0 if one is the other, scaled and shifted."""
    return 1 - abs(float(torch.corrcoef(torch.stack([first, second]))[0, 1].nan_to_num(0)))
