# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Making an optimizer segfaults once another LLVM has been loaded globally"
# area = "import"
# reports = [
#   "https://github.com/PythonOT/POT/issues/816",
#   "https://github.com/tensorflow/tensorflow/issues/124205",
# ]
# own-trigger = true
# needs.libraries = ["LLVM-14"]
# triggers = [
#     """import tensorflow | ctypes.CDLL(mode/1 from RTLD_GLOBAL)
#        | sys.setdlopenflags(0 from RTLD_GLOBAL)""",
#     "torch.optim() | torch.compile() in program",
#     "not import torch._dynamo | import triton | torch.optim() earlier",
# ]
# only-if = "this comes before the first optimizer is made"
# affected = [{ introduced = "2.12.0" }]
# warm = true
# workaround = "Import torch._dynamo, and with it triton, before TensorFlow or any other LLVM."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["libtriton"]
# ///
"""The first optimizer imports torch._dynamo, which imports triton. From 3.7 on, triton's library
exports the symbols of its own LLVM, so they bind to any LLVM that is already in the global
namespace, and its initializers crash. In the reports that LLVM comes from `import tensorflow`, 2.20
or later; the system's libLLVM stands in for it here. A build without triton is not affected.
"""

import ctypes
import ctypes.util
import sys

import torch

weight = torch.ones(2, requires_grad=True)
if "--workaround" in sys.argv:
    torch.optim.SGD([weight], lr=0.1)  # Imports whatever this release's optimizers need.
ctypes.CDLL(ctypes.util.find_library("LLVM-14"), ctypes.RTLD_GLOBAL)
torch.optim.SGD([weight], lr=0.1).step()
