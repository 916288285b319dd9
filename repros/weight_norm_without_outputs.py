# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "The fused weight norm of a weight with no rows kills the process with SIGFPE"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/140699"]
# needs.api = ["torch._weight_norm"]
# user-error = true
# triggers = ["torch._weight_norm()"]
# affected = [{ introduced = "1.12.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Compute the norm with ordinary operators."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["_weight_norm"]
# ///
"""We infer that the fused CPU kernel finds the length of a row by dividing the number of elements
by the number of rows. nn.utils.weight_norm raises earlier for such a layer, so only a direct call
of the operator meets it.
"""

import sys

import torch

direction, magnitude = torch.ones(0, 4), torch.ones(0, 1)
try:
    if "--workaround" in sys.argv:
        weight = direction * (magnitude / direction.norm(dim=1, keepdim=True))
    else:
        weight = torch._weight_norm(direction, magnitude, 0)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("0 elements", "empty")
    ):
        raise
    print("refused:", error)
