# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "linalg.eigvals of a matrix with a NaN crashes or hits an internal assert"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/93124",
#     "https://github.com/pytorch/pytorch/issues/121149",
# ]
# user-error = true
# needs.api = ["torch.linalg.eigvals"]
# triggers = ["torch.linalg.eigvals"]
# affected = [{ introduced = "1.9.0" }]
# warm = true
# workaround = "Check the matrix with isfinite first, or call linalg.eig, which does so."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["eigvals"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*eigvals.*illegal value"
# ///
"""linalg.eig refuses values that are not finite, but eigvals hands them to MKL. Its balancing step
rejects the matrix, and we infer that the later steps run on with bounds that were never set. The
docs warn that such input may crash.
"""

import sys

import torch

matrix = torch.full((3, 3), float("nan"))
try:
    if "--workaround" in sys.argv:
        torch.linalg.eig(matrix)
    else:
        torch.linalg.eigvals(matrix)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "NaN" not in str(error):
        raise
    print("refused:", error)
