# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A tensor hook that removes itself and returns a gradient segfaults"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/58354", "https://github.com/locuslab/deq/issues/15"]
# triggers = [".register_hook(0 from .remove) | .remove(self from .register_hook)"]
# only-if = "the hook itself does the removing"
# affected = [{ fixed = "1.10.0" }]
# warm = true
# workaround = "Keep a reference to the hook until backward has returned."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["backward"]
# ///
"""The engine borrows each hook from the tensor's dictionary of hooks. Removing the handle drops the
last reference, so the function is freed as it returns. The engine then reads its name, to check the
gradient that it returned.
"""

import sys
import time

import torch

kept = []


def scale_next_gradient(tensor):
    def hook(gradient):
        handle.remove()
        return gradient * 2

    handle = tensor.register_hook(hook)
    if "--workaround" in sys.argv:
        kept.append(hook)


weight = torch.ones(3, requires_grad=True)
scale_next_gradient(weight)
weight.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
