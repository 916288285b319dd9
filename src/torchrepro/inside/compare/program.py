"""A recorded call as source code. A replay runs the same lines that a difference's script has.

This needs no torch.
"""

from __future__ import annotations

import math
from typing import Any, Callable, Iterator, Mapping, Sequence

Sample = Mapping[str, Any]  # as samples.py keeps it
Values = Callable[[int], str]  # gives the source of a dense tensor with one input's values

_SWITCHES = {
    "threads": "torch.set_num_threads({})",
    "dtype": "torch.set_default_dtype({})",
    "deterministic": "torch.use_deterministic_algorithms({})",
    "mkldnn": "torch._C._set_mkldnn_enabled({})",
    "precision": 'torch.set_float32_matmul_precision("{}")',
    "flash_sdp_enabled": "torch.backends.cuda.enable_flash_sdp({})",
    "mem_efficient_sdp_enabled": "torch.backends.cuda.enable_mem_efficient_sdp({})",
    "math_sdp_enabled": "torch.backends.cuda.enable_math_sdp({})",
}
# Exact in every dtype, and uneven, since many gradients of a plain sum are 0.
_PATTERN = "torch.tensor([1, 0.5, -0.75, 0.25, -0.5, 0.75, -0.25])"
_WEIGHT = "pattern.expand(y.numel() // 7 + 1, 7).flatten()[: y.numel()].view(y.shape).to(y)"


def number_source(number: float) -> str:
    return repr(number) if math.isfinite(number) else f'float("{number}")'


def switches(wanted: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The lines that lead from one state of torch to another."""
    changed = [name for name in _SWITCHES if name in wanted and wanted[name] != now[name]]
    return [_SWITCHES[name].format(wanted[name]) for name in changed]


def inputs(sample: Sample, values: Values) -> list[str]:
    """The lines that make x0, x1 and so on, each with the layout that it had, and any layer."""
    tensors = enumerate(sample["tensors"])
    lines = [line for n, tensor in tensors for line in _input(n, tensor, values(n))]
    return [*lines, *sample.get("setup", ())]


def _input(number: int, tensor: Mapping[str, Any], source: str) -> Iterator[str]:
    shape, stored, stride = tensor["shape"], tensor["stored_shape"], tensor["stride"]
    name, on_device = f"x{number}", ""
    if tensor["device"] != "cpu":
        on_device = f', device="{tensor["device"]}"'
        source += f'.to("{tensor["device"]}")'
    if _has_a_leaf_of_its_own(tensor):
        yield f"leaf{number} = {source}.requires_grad_()"
        source = f"leaf{number}"
    if stride != dense_strides(stored) and 0 not in stored:
        layout = f"{stored}, {stride}, dtype={tensor['dtype']}{on_device}"
        source = f"torch.empty_strided({layout}).copy_({source})"
    elif _has_a_leaf_of_its_own(tensor):
        source += ".clone()"
    if shape != stored:
        source += f".expand({shape})"
    if tensor["requires_grad"] and tensor["is_leaf"]:
        source += ".requires_grad_()"
    yield f"{name} = {source}"


def _has_a_leaf_of_its_own(tensor: Mapping[str, Any]) -> bool:
    return bool(tensor["requires_grad"] and not tensor["is_leaf"])


def dense_strides(shape: Sequence[int]) -> list[int]:
    strides = [1]
    for size in reversed(shape):
        strides.insert(0, strides[0] * max(size, 1))
    return strides[1:]


def call(sample: Sample) -> list[str]:
    """The lines that set `result`."""
    state = sample["state"]
    contexts = [f'torch.autocast("{on}", dtype={dtype})' for on, dtype in state["autocast"].items()]
    if not state["grad"] and any(tensor["requires_grad"] for tensor in sample["tensors"]):
        contexts.append("torch.no_grad()")
    if not contexts:
        return list(sample["statements"])
    return [f"with {', '.join(contexts)}:", *(f"    {line}" for line in sample["statements"])]


def leaves(sample: Sample) -> list[str]:
    """The variables that have a gradient, in the order of `gradients`."""
    return [
        f"leaf{number}" if _has_a_leaf_of_its_own(tensor) else f"x{number}"
        for number, tensor in enumerate(sample["tensors"])
        if tensor["requires_grad"]
    ]


def backward(sample: Sample, outputs: Sequence[str]) -> list[str]:
    """The lines that set `gradients`, from these parts of the result."""
    if not outputs:
        return []
    wanted = ", ".join(leaves(sample))
    if sample.get("is_summed"):
        total = " + ".join(f"{output}.sum()" for output in outputs)
        return [f"gradients = torch.autograd.grad({total}, [{wanted}])"]
    return [
        *weights(outputs),
        f"gradients = torch.autograd.grad(outputs, [{wanted}], weights, allow_unused=True)",
    ]


def aspect_of(part: str) -> str:
    """What sort of part an expression such as `gradients[0]` or `x1` gives."""
    return {"g": "gradient", "x": "input"}.get(part[0], "output")


def weights(outputs: Sequence[str]) -> list[str]:
    """The lines that set `outputs`, and the `weights` of their elements in a gradient."""
    return [
        f"outputs, pattern = [{', '.join(outputs)}], {_PATTERN}",
        f"weights = [{_WEIGHT} for y in outputs]",
    ]
