# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An integer remainder by zero kills a compiled function with SIGFPE"
# area = "compile"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/183610",
#   "https://github.com/pytorch/pytorch/issues/143649",
# ]
# fixes = ["https://github.com/pytorch/pytorch/pull/179923"]
# user-error = true
# needs.api = ["torch.compile"]
# needs.compiler = true
# slow = true
# timeout = 180
# triggers = [
#     "torch.compile(backend!=eager/aot_eager/cudagraphs, not disable, model/0 runs remainder/fmod/floor_divide)",
# ]
# affected = [{ fixed = "2.13.0" }]
# warm = true
# workaround = "Check the divisors before the compiled call."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["compiled(values, sizes)"]
# ///
"""The eager kernel checks each integer divisor and raises for a zero. The C++ that Inductor generates
on affected builds divides without a check, so the processor traps.
"""

import importlib
import os
import sys

import torch

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
try:
    compiled = torch.compile(lambda values, sizes: values % sizes)
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

# Only for speed: one small kernel needs no probes for vector units and no precompiled headers.
config = importlib.import_module("torch._inductor.config")
for section, name in ((config.cpp, "vec_isa_ok"), (config, "cpp_cache_precompile_headers")):
    if hasattr(section, name):
        setattr(section, name, False)

values, sizes = torch.tensor([7, 8, 9]), torch.tensor([2, 0, 4])
try:
    if "--workaround" in sys.argv and not sizes.all():
        raise RuntimeError("ZeroDivisionError")
    compiled(values, sizes)
except torch._dynamo.exc.TorchDynamoException as error:  # No C++ compiler, for example.
    print("could not compile:", repr(error))
    sys.exit(77)
except RuntimeError as error:
    if "ZeroDivisionError" not in str(error):
        raise
    print("refused:", error)
