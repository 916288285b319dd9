# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Leaving saved_tensors_hooks from inside its unpack hook frees the hooks"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/130734", "https://github.com/pytorch/pytorch/pull/131550"]
# user-error = true
# needs.api = ["torch.autograd.graph.saved_tensors_hooks"]
# triggers = ["torch.autograd.graph.saved_tensors_hooks()", ".__exit__() in file"]
# affected = [{ fixed = "2.5.0" }]
# warm = true
# workaround = "Leave the scope outside backward."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# ///
"""The thread's stack of hooks holds plain pointers, and popping it releases a reference. Backward works
on a copy of that stack, for which nothing adds references, and restores the original afterwards. A
pop during backward therefore releases the hooks once too often, and they are freed while in use.
"""

import gc
import sys
import time

import torch


def pack(tensor):
    return tensor.detach()


def unpack(tensor):
    if "--workaround" not in sys.argv:
        scope.__exit__()
    return tensor


scope = torch.autograd.graph.saved_tensors_hooks(pack, unpack)
for _ in range(20):
    with scope:
        torch.ones(2, requires_grad=True).exp().sum().backward()
gc.collect()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
