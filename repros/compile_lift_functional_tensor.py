# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Compiling a graph that calls aten.lift hits an internal assert"
# area = "compile"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/147275",
#   "https://github.com/pytorch/pytorch/issues/171375",
# ]
# fixes = ["https://github.com/pytorch/pytorch/pull/185805"]
# needs.api = ["torch.compile"]
# timeout = 60
# triggers = ["torch.compile(backend!=eager, not disable)", "torch.ops.aten.lift()"]
# affected = [{ fixed = "2.13.0" }]
# warm = true
# workaround = "Leave the call out: in eager mode it returns its argument."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "isFunctionalTensor\\(self\\) INTERNAL ASSERT FAILED"
# ///
"""aten.lift does nothing in eager mode. Its functionalization kernel wraps a plain tensor, and asserts
that the tensor is not wrapped yet. While AOTAutograd traces, every intermediate result already is.
"""

import sys

import torch

SAFE = "--workaround" in sys.argv


def shift(values):
    return values + 1 if SAFE else torch.ops.aten.lift(values + 1)


try:
    compiled = torch.compile(shift, backend="aot_eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)
try:
    result = compiled(torch.ones(2))
except torch._dynamo.exc.TorchDynamoException as error:
    if "INTERNAL ASSERT" in str(error):
        raise
    print("this torch has no way to compile this:", repr(error))
    sys.exit(77)
assert result.tolist() == [2, 2]
