# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Compiling a matrix product of an integer input and a weight hits an internal assert"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/146758"]
# user-error = true
# needs.api = ["torch.compile"]
# timeout = 60
# triggers = ["torch.compile(not disable)", "torch.mm() | .mm()"]
# affected = [{ fixed = "2.8.0" }]
# warm = true
# workaround = "Cast the input to the weight's dtype."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "isDifferentiableType\\(.*\\) INTERNAL ASSERT FAILED"
# ///
"""Eager mode refuses to multiply matrices of different dtypes. The report gives the symptom. The
inferred cause is that the shape-only mm used for tracing has no such check and returns an integer
result, and autograd asserts when it attaches the weight's history to that.
"""

import sys

import torch

weight = torch.ones(3, 3, requires_grad=True)
try:
    compiled = torch.compile(lambda tokens: torch.mm(tokens, weight), backend="eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

tokens = torch.ones(2, 3, dtype=torch.int64)
if "--workaround" in sys.argv:
    tokens = tokens.float()
try:
    compiled(tokens)
except RuntimeError as error:
    text = f"{error} {error.__cause__}"  # Old builds give the reason only in the cause.
    if "INTERNAL ASSERT" in text or "dtype" not in text:
        raise RuntimeError(text) from error
    print("refused:", error)
