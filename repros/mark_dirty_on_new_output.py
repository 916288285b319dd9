# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "mark_dirty on a tensor that is not an input hits an internal assert"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/149252"]
# user-error = true
# same-cause-as = "mark_dirty_on_unbound_view"
# triggers = [".mark_dirty(0!=<parameter>)"]
# affected = [{ introduced = "2.1.0", fixed = "2.8.0" }]
# warm = true
# workaround = "Pass mark_dirty only the inputs that forward changed."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "creation_meta == CreationMeta::DEFAULT INTERNAL ASSERT FAILED"
# ///
"""Nothing checks that the argument of mark_dirty is an input, so autograd rebases the history of
whatever it is given. It is inferred that the result of repeat_interleave is a view in affected
builds. That view was made with gradients off, inside forward, and rebasing such a view asserts.
"""

import sys

import torch


class Repeat(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        output = tensor.repeat_interleave(2)
        if "--workaround" not in sys.argv:
            ctx.mark_dirty(output)
        return output

    @staticmethod
    def backward(ctx, gradient):
        return gradient.view(-1, 2).sum(1)


try:
    Repeat.apply(torch.ones(3, requires_grad=True))
except RuntimeError as error:
    if "not an input" not in str(error):
        raise
    print("refused:", error)
