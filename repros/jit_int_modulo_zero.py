# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An integer remainder by zero kills a TorchScript function with SIGFPE"
# area = "jit"
# reports = ["https://github.com/pytorch/pytorch/issues/136127"]
# user-error = true
# needs.api = ["torch.jit.script"]
# triggers = ["torch.jit.script"]
# affected = [{}]
# warm = true
# workaround = "Check the divisor before the call, or inside the scripted function."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["scripted(position, size)"]
# ///
"""The TorchScript interpreter computes % on two ints with the processor's division, which traps on a
zero divisor. The same function raises ZeroDivisionError in Python. The report gives the symptom;
the missing check is inferred.
"""

import sys

import torch


def slot(position: int, size: int) -> int:
    return position % size


scripted = torch.jit.script(slot)
position, size = 5, 0
try:
    if "--workaround" in sys.argv and size == 0:
        raise ZeroDivisionError("there are no slots")
    scripted(position, size)
except (ZeroDivisionError, RuntimeError) as error:
    if "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
