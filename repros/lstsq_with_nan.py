# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "linalg.lstsq hits an internal assert when its matrix holds a NaN"
# area = "kernels"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/138451",
#   "https://github.com/pytorch/pytorch/issues/132693",
# ]
# needs.api = ["torch.linalg.lstsq"]
# triggers = [
#     "torch.linalg.lstsq()",
#     "not .isfinite() | torch.isfinite() | torch.nan_to_num() | .nan_to_num() earlier",
# ]
# only-if = "the matrix holds a NaN"
# affected = [{ introduced = "1.10.0" }]
# warm = true
# workaround = "Check the matrix with isfinite first."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT.*illegal value"
# python = ["lstsq"]
# ///
"""MKL rejects the NaN as an illegal argument. torch takes every such code for a bug in its own
call, and asserts. Training that has diverged meets this instead of a NaN in the solution.
"""

import sys

import torch

matrix, targets = torch.eye(20), torch.ones(20, 1)
matrix[1, 1] = float("nan")
if "--workaround" in sys.argv and not matrix.isfinite().all():
    print("refused: the matrix is not finite")
else:
    try:
        torch.linalg.lstsq(matrix, targets)
    except RuntimeError as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        print("refused:", error)
