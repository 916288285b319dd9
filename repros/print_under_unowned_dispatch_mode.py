# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Printing a tensor segfaults under a dispatch mode that nothing else refers to"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/165857", "https://github.com/tinygrad/tinygrad/pull/9352"]
# needs.api = ["torch.utils._python_dispatch._disable_current_modes"]
# triggers = ["torch.utils._python_dispatch.TorchDispatchMode", ".__enter__"]
# affected = [{ introduced = "2.1.0", fixed = "2.10.0" }]
# warm = true
# workaround = "Keep the mode in a variable, or enter it in a with statement."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["_str"]
# ///
"""To print a tensor, torch takes the dispatch modes off their stack and puts them back afterwards. It
is inferred that the stack's reference is dropped before Python is given one, so a mode that was
switched on for good with `Mode().__enter__()` is freed and then used.
"""

import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class PassThrough(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {}))


if "--workaround" in sys.argv:
    with PassThrough():
        print(torch.ones(2, 3))
else:
    PassThrough().__enter__()
    print(torch.ones(2, 3))
