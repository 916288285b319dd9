# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "The gradient of det is 0 for a 1 by 1 matrix that holds 0, and should be 1"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/80761"]
# fixes = ["https://github.com/pytorch/pytorch/pull/171225"]
# needs.api = ["torch.linalg.det"]
# triggers = [
#     "torch.linalg.det() | torch.det() | .det(not 0)",
#     ".backward() | torch.autograd() | torch.func() | torch.optim()",
# ]
# only-if = "the matrix is 1 by 1, and holds 0"
# affected = [{ introduced = "1.10.0", fixed = "2.12.0" }]
# warm = true
# workaround = "Take the element itself as the determinant of a 1 by 1 matrix."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the gradient of det is"
# ///
"""The determinant of a 1 by 1 matrix is its element, so its gradient is 1 everywhere. Backward
multiplies by the determinant, which is 0 here.
"""

import sys
import time

import torch

matrix = torch.zeros(1, 1, dtype=torch.float64, requires_grad=True)
determinant = matrix[0, 0] if "--workaround" in sys.argv else torch.linalg.det(matrix)
determinant.backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
got = matrix.grad.item()
assert abs(got - 1) < 1e-6, f"the gradient of det is {got}, not 1"
