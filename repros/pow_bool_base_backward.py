# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Backward through a bool raised to a tensor power hits an internal assert"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/182283"]
# triggers = [
#     "torch.pow(0=True/False)",
#     ".backward() | torch.autograd.grad() | torch.autograd.backward()",
# ]
# affected = [{ introduced = "1.13.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Convert the base to a float."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*Scalar.cpp"
# ///
"""The forward pass accepts a Python bool as the base of a power. The gradient of the exponent takes
the logarithm of that scalar, through a routine that knows every kind of scalar but bool.
"""

import sys
import time

import torch

enabled = True
base = float(enabled) if "--workaround" in sys.argv else enabled
exponent = torch.full((3,), 2.0, requires_grad=True)
torch.pow(base, exponent).sum().backward()
assert exponent.grad.tolist() == [0, 0, 0]
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
