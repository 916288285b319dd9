# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Reading a saved tensor's data segfaults after its pack hook raised"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/pull/189160"]
# fixes = ["https://github.com/pytorch/pytorch/pull/189160"]
# user-error = true
# needs.api = ["torch._C._autograd.SavedTensor.data"]
# triggers = [".register_hooks(self from .grad_fn)"]
# affected = [{ fixed = "2.15.0" }]
# warm = true
# workaround = "Handle the error inside the pack hook, and return the tensor."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["saved.data"]
# ///
"""register_hooks stores the hooks and then calls the pack hook. If that raises, the saved tensor has
hooks but no packed value, and reading `data` adds a reference to a null pointer.
"""

import contextlib
import sys

import torch


def offload(tensor):
    if "--workaround" in sys.argv:
        return tensor.detach()
    raise OSError("no space left for offloading")


result = torch.ones(3, requires_grad=True).exp()
saved = result.grad_fn._raw_saved_result
with contextlib.suppress(OSError):
    saved.register_hooks(offload, lambda packed: packed)
try:
    print(saved.data)
except RuntimeError as error:
    if "pack hook raised" not in str(error):
        raise
    print("refused:", error)
