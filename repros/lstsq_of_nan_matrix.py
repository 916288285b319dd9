# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "linalg.lstsq of a matrix with a NaN hits an internal assert"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/138451",
#     "https://github.com/pytorch/pytorch/issues/90606",
# ]
# user-error = true
# needs.api = ["torch.linalg.lstsq"]
# triggers = ["torch.linalg.lstsq"]
# affected = [{ introduced = "1.10.0" }]
# warm = true
# workaround = "Drop the rows that are not finite before solving."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*lstsq.*illegal value"
# ///
"""MKL reports a NaN in the matrix as an illegal argument. torch takes every such report for a bug
in its own call to LAPACK, so a fit to data with a missing value ends in an internal assert.
"""

import sys

import torch

samples = torch.eye(8, 4)
samples[5, 1] = float("nan")
targets = torch.ones(8, 1)
if "--workaround" in sys.argv:
    complete = samples.isfinite().all(dim=1)
    samples, targets = samples[complete], targets[complete]
try:
    torch.linalg.lstsq(samples, targets)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("NaN", "finite", "illegal value")
    ):
        raise
    print("refused:", error)
