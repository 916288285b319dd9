# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "The gradient of ldexp is 0 for a negative integer exponent"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/pull/186566"]
# fixes = ["https://github.com/pytorch/pytorch/pull/186566"]
# needs.api = ["torch.ldexp"]
# triggers = [
#     "torch.ldexp() | .ldexp(not 1)",
#     ".backward() | torch.autograd() | torch.func() | torch.optim()",
# ]
# only-if = "the exponents are integers, and one is negative"
# affected = [{ introduced = "2.11.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Convert the exponents to the dtype of the input."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the gradient of ldexp is"
# ///
"""Backward raises the integer 2 to the exponent. With integer exponents that is done in integers,
where a half is 0. The forward value is right.
"""

import math
import sys
import time

import torch

value, exponent = torch.ones(1, requires_grad=True), torch.tensor([-2])
if "--workaround" in sys.argv:
    exponent = exponent.to(value.dtype)
torch.ldexp(value, exponent).backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
got, right = value.grad.item(), math.ldexp(1, -2)
assert got == right, f"the gradient of ldexp is {got}, not {right}"
