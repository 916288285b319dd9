# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "linalg.ldl_factor of a singular matrix hits an internal assert"
# area = "kernels"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/121683",
#   "https://github.com/pytorch/pytorch/pull/197234",
# ]
# needs.api = ["torch.linalg.ldl_factor"]
# triggers = ["torch.linalg.ldl_factor()"]
# only-if = "the matrix is singular"
# affected = [{}]
# warm = true
# workaround = "Call ldl_factor_ex and look at the info that it returns."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT.*ldl_factor.*Unknown error code"
# python = ["ldl_factor"]
# ///
"""LAPACK reports a zero on the diagonal of D with a positive code. The function that turns such
codes into exceptions has no clause for ldl_factor, so it falls through to an assert. A handler for
torch.linalg.LinAlgError does not catch that.
"""

import sys

import torch

covariance = torch.ones(2, 2)  # Of two features that are always equal.
if "--workaround" in sys.argv:
    print("singular:", bool(torch.linalg.ldl_factor_ex(covariance).info))
else:
    try:
        torch.linalg.ldl_factor(covariance)
    except torch.linalg.LinAlgError as error:
        print("refused:", error)
