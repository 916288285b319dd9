# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Tracing an op that is given a Python bool hits an internal assert"
# area = "jit"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/130229",
#   "https://github.com/pytorch/pytorch/issues/90366",
#   "https://github.com/pytorch/pytorch/issues/84628",
# ]
# needs.api = ["torch.jit.trace"]
# triggers = ["torch.jit.trace() | torch.jit.trace_module()"]
# only-if = "the traced code gives an op True or False as a number"
# affected = [{ introduced = "1.9.0" }]
# warm = true
# workaround = "Pass 1 or 0 in place of the bool, with dtype=torch.bool."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "(?s)INTERNAL ASSERT FAILED.*We don't have an op for aten::full"
# ///
"""Eager ops accept a bool wherever they take a scalar. The tracer records it as a constant of type
bool, which TorchScript does not count as a Scalar, so the node matches no schema and alias analysis
asserts. Building a mask with torch.full is a common way to meet it.
"""

import sys

import torch

fill = 1 if "--workaround" in sys.argv else True


def keep_all(values):
    return values[torch.full((3,), fill, dtype=torch.bool)]


traced = torch.jit.trace(keep_all, torch.ones(3))
assert traced(torch.ones(3)).tolist() == [1, 1, 1]
