# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Backward through pdist of an empty batch kills the process"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/197099"]
# triggers = [
#     "torch.nn.functional.pdist() | torch.pdist()",
#     ".backward() | torch.autograd.grad() | torch.autograd.backward()",
# ]
# only-if = "the input has no rows, and needs a gradient"
# affected = [{}]
# warm = true
# workaround = "Skip pdist when there are fewer than two rows."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGFPE", "SIGSEGV"]
# phase = "run"
# python = ["backward"]
# ///
"""The forward pass returns no distances for a batch without rows. The backward kernel has no such
early return, and by the report it divides by the square of the number of rows to size its parallel
chunks.
"""

import sys
import time

import torch

points = torch.zeros(0, 3, requires_grad=True)
if "--workaround" in sys.argv and len(points) < 2:
    distances = points[:0, 0]
else:
    distances = torch.nn.functional.pdist(points)
distances.sum().backward()
assert points.grad.shape == (0, 3)
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
