"""Rounds a job's results a little otherwise, as another build might."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch

from .tensors import coarsen, why_unreadable

# The bits of a float32 that are cleared. Each is many times what two builds usually differ by.
NUDGE = 5
_AFTER_COMPILED_CODE = 8  # it stands for many calls
_AFTER_COMPILED_HALVES = 16


def nudge(outputs: Sequence[Any], inputs: Sequence[Any], bits: int, *, are_new: bool) -> None:
    """Only memory that torch has allocated is changed, since any other may be a user's file.

    A torch that cannot say whose memory it is gets nudged only where the outputs `are_new`.
    """
    if any(map(why_unreadable, inputs)):
        return
    theirs = {tensor.untyped_storage().data_ptr() for tensor in inputs}
    for tensor in outputs:
        if why_unreadable(tensor) or 0 in tensor.stride() or tensor.is_conj():
            continue
        storage = tensor.untyped_storage()
        if getattr(storage, "resizable", lambda: are_new)() and storage.data_ptr() not in theirs:
            coarsen(torch.view_as_real(tensor.data) if tensor.is_complex() else tensor, bits)


def on_each_graph(use_bits: Callable[[int], None]) -> None:
    """Say how coarse each graph that Dynamo compiles is, which cannot be seen from outside it."""
    from torch._dynamo.output_graph import OutputGraph

    compile = OutputGraph.call_user_compiler

    def look_and_compile(output: Any, module: Any, *arguments: Any, **keywords: Any) -> Any:
        values = (node.meta.get("example_value") for node in module.graph.nodes)
        dtypes = {getattr(value, "dtype", None) for value in values}
        has_halves = dtypes & {torch.float16, torch.bfloat16}
        use_bits(_AFTER_COMPILED_HALVES if has_halves else _AFTER_COMPILED_CODE)
        return compile(output, module, *arguments, **keywords)

    OutputGraph.call_user_compiler = look_and_compile
