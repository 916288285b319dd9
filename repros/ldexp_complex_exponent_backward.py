# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Backward through ldexp of a real tensor and a complex exponent raises"
# area = "autograd"
# unreported = true
# needs.api = ["torch.ldexp"]
# triggers = [
#     "torch.ldexp() | .ldexp()",
#     "torch.complex() | torch.polar() | torch.complex64 | torch.complex128 | torch.cfloat | torch.cdouble | torch.fft()",
#     ".backward() | torch.autograd() | torch.func() | torch.optim()",
# ]
# only-if = "the exponent is complex, and the real tensor needs a gradient"
# affected = [{ introduced = "2.11.0" }]
# warm = true
# workaround = "Convert the real tensor to the exponent's dtype."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "input_is_complex == grad_is_complex"
# ///
"""The forward pass promotes the real tensor. The backward pass gives it a complex gradient, which
autograd's own check then refuses.
"""

import sys
import time

import torch

mantissa, exponent = torch.ones(1, requires_grad=True), torch.ones(1, dtype=torch.complex64)
promoted = mantissa.to(exponent.dtype) if "--workaround" in sys.argv else mantissa
torch.ldexp(promoted, exponent).real.sum().backward()
assert abs(mantissa.grad.item() - 2) < 1e-5
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
