"""Makes a call through `compare`'s replay, with tensors that travel in messages and not files."""

from __future__ import annotations

import itertools
from array import array
from typing import Any

import torch

from ..compare import making
from ..compare.tensors import Store, Unfit, bytes_of, dense, digest_of
from .calls import Call, sample_of
from .tensors import COMPLEX, FLOATING, WHOLE

_MOST_BYTES = 4_000_000
_HALVES = ("torch.float16", "torch.bfloat16")
_CODES = {  # of `array`
    **dict(zip(WHOLE, "qihbBB")),
    **dict(zip(FLOATING, "dfff")),
    **dict(zip(COMPLEX, "fd")),
}


class Carried(Store):
    """`texts` has each tensor's bytes in hexadecimal, by its digest."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts

    def put(self, tensor: Any) -> str:
        if tensor.numel() * tensor.element_size() > _MOST_BYTES:
            raise Unfit("its result is too large")
        values = dense(tensor)
        digest = digest_of(values)
        self.texts[digest] = bytes(bytes_of(values)).hex()
        return digest

    def get(self, digest: str | None, dtype: str, shape: list[int]) -> Any:
        tensor = torch.empty(shape, dtype=_dtype(dtype))
        if tensor.numel():
            bytes_of(tensor).raw = bytes.fromhex(self.texts[digest or ""])
        return tensor


class Making(making.Making):
    """`more` adds to the sample, as the baseline's answer does for the candidate."""

    def __init__(self, call: Call, more: dict[str, Any]) -> None:
        self.store = Carried(more.get("texts", {}))
        super().__init__({**sample_of(call, more.get("backend", "")), **more}, self.store)

    def switch_to(self, state: dict[str, Any]) -> None:
        if state["threads"] != torch.get_num_threads():  # the one switch that a hunt varies
            torch.set_num_threads(state["threads"])

    def values(self, number: int) -> Any:
        """Through bytes, since `torch.tensor` and `repeat` take longer than most calls do."""
        described = self.sample["tensors"][number]
        dtype, values = described["dtype"], described["values"]
        code, filled_as = _CODES[dtype], "torch.float32" if dtype in _HALVES else dtype
        tensor = torch.empty(described["stored_shape"], dtype=_dtype(filled_as))
        if memory := bytes_of(tensor):
            numbers = itertools.chain.from_iterable(values) if dtype in COMPLEX else values
            once = array(code, numbers).tobytes()
            memory.raw = (once * (len(memory) // len(once) + 1))[: len(memory)]
        return tensor.to(_dtype(dtype)) if dtype in _HALVES else tensor


def _dtype(name: str) -> Any:
    return getattr(torch, name.partition(".")[2])
