# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An in-place custom Function on an output of unbind hits an internal assert"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/152773"]
# user-error = true
# own-trigger = true
# triggers = [".mark_dirty()", ".unbind() | .split() | .chunk()"]
# affected = [{ introduced = "1.8.0", fixed = "2.8.0" }]
# warm = true
# workaround = "Clone the view first, or take it by indexing."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "creation_meta == CreationMeta::DEFAULT ?INTERNAL ASSERT FAILED"
# ///
"""Autograd forbids changing one of several views that a single op returned. A built-in op checks for
that and says so. A custom Function skips the check and goes on to rebase the view's history, which
asserts that the check was made. In the report it is a rotary embedding, applied in place to a query.
"""

import sys

import torch


class DoubleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        ctx.mark_dirty(tensor)
        return tensor.mul_(2)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2


query, key = (torch.ones(2, 3, requires_grad=True) * 2).unbind()
try:
    DoubleInPlace.apply(query.clone() if "--workaround" in sys.argv else query)
except RuntimeError as error:
    if "is a view and" not in str(error):
        raise
    print("refused:", error)
