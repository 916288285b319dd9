# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "arange with a fractional step and an int64 output dies of SIGFPE"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/182663"]
# user-error = true
# own-trigger = true
# triggers = ["torch.arange(step/2, out)"]
# affected = [{ introduced = "2.8.0", fixed = "2.13.0" }]
# warm = true
# workaround = "Make the range in floating point, then convert it."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["out=positions"]
# ///
"""The report is of a division by zero in arange. Inferred: the step is checked as a float, then
truncated to the output's integer type to count the elements, so a step below one becomes zero.
"""

import sys

import torch

positions = torch.empty(0, dtype=torch.int64)
if "--workaround" in sys.argv:
    positions = torch.arange(0, 5, 0.5).long()
else:
    try:
        torch.arange(0, 5, 0.5, out=positions)
    except (RuntimeError, ValueError) as error:
        if "step" not in str(error) or "INTERNAL ASSERT" in str(error):
            raise
        print("refused:", error)
