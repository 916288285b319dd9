# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Compiling a function a second time after a reset reads a freed backend"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/155057"]
# fixes = ["https://github.com/pytorch/pytorch/pull/156527"]
# needs.api = ["torch.compile", "torch.compiler.reset"]
# timeout = 60
# triggers = ["torch.compile", "torch.compiler.reset | torch._dynamo.reset"]
# affected = [{ introduced = "2.5.1", fixed = "2.9.1" }]
# warm = true
# workaround = "Call torch.compile after the reset, not before it."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["compiled()"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^SystemError: .* returned a result with an exception set"
# python = ["compiled()"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^TypeError: CatchErrorsWrapper.* unexpected keyword argument 'skip'"
# python = ["compiled()"]
# ///
"""A cache entry keeps a borrowed pointer to its backend, which a table in Dynamo keeps alive. A reset
empties that table, so a function that was wrapped before the reset and first runs after it has an
entry whose backend dies with the wrapper. The next wrapper of the same function compares its own
backend with the freed one. What follows depends on the heap: on 2.7.0 with Python 3.12 it also hangs,
or raises errors that no signature here accepts.
"""

import gc
import sys

import torch


def wave():
    return torch.ones(3).sin()


try:
    compiled = torch.compile(wave, backend="eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

torch.compiler.reset()
if "--workaround" in sys.argv:
    compiled = torch.compile(wave, backend="eager")
compiled()
for _ in range(5):
    compiled = torch.compile(wave, backend="eager")
    gc.collect()
    compiled()
