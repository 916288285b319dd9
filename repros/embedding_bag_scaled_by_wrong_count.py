# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "With scale_grad_by_freq, embedding_bag divides a row's gradient by another row's count"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/190063"]
# fixes = ["https://github.com/pytorch/pytorch/pull/190264"]
# triggers = [
#     "torch.nn.EmbeddingBag(scale_grad_by_freq/4) | torch.nn.functional.embedding_bag(scale_grad_by_freq/5)",
# ]
# only-if = "it runs on the CPU"
# affected = [{ fixed = "2.14.0" }]
# warm = true
# workaround = "Use embedding with the same option, and sum each bag."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the rows' gradients are"
# ///
"""The CPU kernel goes through the distinct indices, but looks each count up by its place among them,
and not by the index itself.
"""

import sys
import time

import torch
from torch.nn import functional

table, bags = torch.ones(3, 1, requires_grad=True), torch.tensor([[0, 0, 2]])
if "--workaround" in sys.argv:
    sums = functional.embedding(bags, table, scale_grad_by_freq=True).sum(1)
else:
    sums = functional.embedding_bag(bags, table, mode="sum", scale_grad_by_freq=True)
sums.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
got = table.grad.flatten().tolist()
assert got == [1, 0, 1], f"the rows' gradients are {got}, not [1, 0, 1]"
