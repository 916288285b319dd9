# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A function compiled for a dense tensor aborts when it is given a nested one"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/93483"]
# own-trigger = true
# needs.api = ["torch.compile", "torch.nested.nested_tensor"]
# timeout = 60
# triggers = [
#     "torch.compile(not disable)",
#     "torch.nested.nested_tensor(layout!=jagged) | torch.nested.as_nested_tensor(layout!=jagged)",
# ]
# only-if = "one compiled function gets a dense tensor, and then a nested one"
# affected = [{ introduced = "2.5.0" }]
# warm = true
# workaround = "Pass strided nested tensors to the uncompiled function."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "NestedTensorImpl doesn't support (sizes|strides)"
# python = ["compiled(ragged)"]
# ///
"""Dynamo runs a function eagerly if it is given a strided nested tensor. But once the function has
been compiled for a dense tensor, that entry's C++ guard first asks the new input for its strides,
which a nested tensor refuses. Nothing catches the exception, and C++ terminates the process. The
report is about any error in a guard ending the process; this way to cause one is not from it.
"""

import sys

import torch


def double(values):
    return values * 2


try:
    compiled = torch.compile(double, backend="eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

compiled(torch.ones(2, 3))
ragged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
if "--workaround" in sys.argv:
    compiled = double
try:
    compiled(ragged)
except RuntimeError as error:
    if "nested" not in str(error).lower() or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
