# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "as_strided_scatter into a transposed tensor that needs a gradient hits an internal assert"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/90992"]
# needs.api = ["torch.as_strided_scatter"]
# triggers = ["torch.as_strided_scatter() | .as_strided_scatter()"]
# only-if = "the tensor is not contiguous, and needs a gradient"
# affected = [{ introduced = "1.13.0" }]
# warm = true
# workaround = "Make the tensor contiguous, and give the strides of that."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*as_strided_scatter is currently only"
# ///
"""The function takes such a tensor as long as it needs no gradient. Otherwise an assert stops it."""

import sys

import torch

matrix = torch.zeros(2, 2, requires_grad=True).t()
if "--workaround" in sys.argv:
    matrix = matrix.contiguous()
with_diagonal = torch.as_strided_scatter(matrix, torch.ones(2), (2,), (3,))
assert with_diagonal.tolist() == [[1, 0], [0, 1]]
