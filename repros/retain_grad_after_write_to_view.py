# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An in-place op after a write to a slice hits an internal assert under retain_grad"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/117366"]
# fixes = ["https://github.com/pytorch/pytorch/pull/117552"]
# own-trigger = true
# triggers = [".retain_grad()"]
# only-if = "the tensor is then changed through a slice, and in place again"
# affected = [{ introduced = "2.0.0", fixed = "2.3.0" }]
# warm = true
# workaround = "Call retain_grad after the last in-place change."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "out != nullptr INTERNAL ASSERT FAILED"
# ///
"""retain_grad is a hook on the tensor's grad_fn, and each in-place op moves it to the new grad_fn. A
write through a view replaces the base's grad_fn but leaves the hook behind, so the next in-place op
finds no hook to move.
"""

import sys
import time

import torch

counts = torch.ones(3, requires_grad=True) * 2
if "--workaround" not in sys.argv:
    counts.retain_grad()
counts[0].add_(1)
counts.mul_(2)
counts.retain_grad()
counts.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
