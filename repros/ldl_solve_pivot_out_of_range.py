# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "linalg.ldl_solve segfaults on pivots that are out of range"
# area = "kernels"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/114121",
#   "https://github.com/pytorch/pytorch/issues/172744",
# ]
# user-error = true
# needs.api = ["torch.linalg.ldl_solve"]
# triggers = ["torch.linalg.ldl_solve()"]
# affected = [{ fixed = "2.13.0" }]
# warm = true
# workaround = "Pass only the pivots that ldl_factor returned."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["ldl_solve"]
# ///
"""The pivots go to LAPACK unchecked, and it swaps the rows that they name. A pivot of zero corrupts
the heap, and a large one, as here, points at memory that is not mapped.
"""

import sys

import torch

factors, pivots = torch.linalg.ldl_factor(torch.eye(2, dtype=torch.float64))
if "--workaround" not in sys.argv:
    pivots = torch.full_like(pivots, 2**31 - 1)
try:
    torch.linalg.ldl_solve(factors, pivots, torch.ones(2, 1, dtype=torch.float64))
except RuntimeError as error:
    if "pivot" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
