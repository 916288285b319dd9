# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Compiling a function a second time after a reset reads a freed backend"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/155057"]
# fixes = ["https://github.com/pytorch/pytorch/pull/156527"]
# needs.api = ["torch._dynamo.optimize", "torch.compiler.reset"]
# timeout = 60
# triggers = [
#     "torch.compile(not disable) | torch._dynamo.optimize()",
#     "torch.compiler.reset() | torch._dynamo.reset()",
# ]
# only-if = "a function is wrapped before the reset, and again after it"
# affected = [{ introduced = "2.5.0", fixed = "2.9.0" }]
# warm = true
# workaround = "Call torch.compile after the reset, not before it."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["compiled()"]
# ///
"""A cache entry keeps a borrowed pointer to its backend, which a table in Dynamo keeps alive. A reset
empties that table, so a function that was wrapped before the reset and first runs after it has an
entry whose backend dies with the wrapper. The next wrapper of the same function compares its own
backend with the freed one. With torch.compile, which makes a small backend of its own, that ends in
a crash, a hang, a SystemError or nothing, as the heap happens to lie. The script calls the function
beneath torch.compile with a backend so large that its memory goes back to the system.
"""

import gc
import sys

import torch
import torch._dynamo


class Backend(bytes):
    def __call__(self, graph, inputs):
        return graph.forward


def wave():
    return torch.ones(3).sin()


try:
    compiled = torch._dynamo.optimize(Backend(40_000_000))(wave)
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

torch.compiler.reset()
if "--workaround" in sys.argv:
    compiled = torch._dynamo.optimize(Backend(40_000_000))(wave)
compiled()
compiled = torch._dynamo.optimize("eager")(wave)
gc.collect()
compiled()
