# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A bad index aborts a compiled CPU kernel that runs on several threads"
# area = "compile"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/195402",
#   "https://github.com/pytorch/pytorch/issues/126691",
# ]
# user-error = true
# needs.api = ["torch.compile"]
# needs.compiler = true
# slow = true
# timeout = 180
# triggers = [
#     "torch.compile(backend!=eager/aot_eager/cudagraphs, not disable, model/0 runs <lookup>/embedding/gather/index_select/take/scatter/scatter_)",
# ]
# affected = [{ introduced = "2.2.0" }]
# warm = true
# workaround = "Check the indices before the compiled call."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "terminate called"
# python = ["compiled(table, rows)"]
# ///
"""Inductor puts its bounds check inside the generated loop. Once the loop is large enough to run in
an OpenMP region, the exception cannot leave that region, and C++ terminates the process. Eager
mode, and the same function on a small tensor, raise an error that can be caught.
"""

import importlib
import os
import sys

import torch

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
torch.set_num_threads(2)
try:
    compiled = torch.compile(lambda table, rows: (table * 2)[rows])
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

table, rows = torch.ones(4, 50_000), torch.tensor([0, 4])
try:
    if "--workaround" in sys.argv and rows.max() >= len(table):
        raise IndexError("a row is out of bounds")
    compiled(table, rows)
except torch._dynamo.exc.TorchDynamoException as error:  # No C++ compiler, for example.
    print("could not compile:", repr(error))
    sys.exit(77)
except (IndexError, RuntimeError) as error:
    if "out of bounds" not in str(error):
        raise
    print("refused:", error)
